# The exponents for (p, K) = (1, 1), with another rough function on each seed.
# The seeds are planned from a pilot with seed 100, as docs/power.md describes.
name: rate-p1-k1
task: {kind: rough, p: 1, K: 1, draws: 100}
sizes: [2000, 4000, 8000, 16000, 64000, 256000]
learner: {kind: grow, hinges_only: true}
space:
  h: {low: 1, high: 64, log: true}
  # The proof's constants: Remark 1's I, and Theorem 2's N for it. Held, so that h means the same at every n.
  I: 1
  N: 3
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
search: {trials: 6, warm_start: false}
profile:
  widen: 4
  scouts: 2
  per_doubling: 4
  seeds: {2000: 48, 4000: 32, 8000: 16, 16000: 12, 64000: 12, 256000: 12}
baselines: [constant, spline, proof]
seeds: {2000: 200, 4000: 120, 8000: 50, 16000: 24, 64000: 32, 256000: 24}
rival_seeds: 5
seed: 2
limits: {seconds: 40}
tracking: {runs: setting}
