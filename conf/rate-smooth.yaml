# The negative control: a sine, judged as if it were (1, 1). If it matches, the studies do not measure p.
# The seeds are planned from a pilot with seed 100, as docs/power.md describes.
name: rate-smooth
task: {kind: smooth, p: 1}
sizes: [2000, 4000, 8000, 16000, 64000, 256000]
learner: {kind: grow, hinges_only: true}
space:
  h: {low: 1, high: 32, log: true}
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
  seeds: {2000: 80, 4000: 48, 8000: 24, 16000: 16, 64000: 16, 256000: 16}
baselines: [constant, spline, proof]
seeds: {2000: 300, 4000: 200, 8000: 100, 16000: 24, 64000: 56, 256000: 48}
rival_seeds: 5
seed: 2
limits: {seconds: 40}
tracking: {runs: setting}
