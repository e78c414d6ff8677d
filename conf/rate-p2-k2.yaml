# The exponents for (p, K) = (2, 2), from the n at which the strongest cosine has 25 noise variances.
name: rate-p2-k2
task: {kind: rough, p: 2, K: 2, draws: 100}
sizes: [2000, 4000, 8000, 16000, 32000, 64000]
learner: {kind: grow, hinges_only: true}
space:
  h: {low: 1, high: 128, log: true}
  # The proof's constants: Remark 1's I, and Theorem 2's N for it. Held, so that h means the same at every n.
  I: 1
  N: 9
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
search: {trials: 8, warm_start: false}
profile:
  widen: 4
  scouts: 2
  seeds: {2000: 24, 4000: 16, 8000: 10, 16000: 8, 32000: 8, 64000: 8}
baselines: [constant, spline, proof]
seeds: {2000: 60, 4000: 40, 8000: 16, 16000: 12, 32000: 12, 64000: 16}
rival_seeds: 5
seed: 1
limits: {seconds: 20}
tracking: {runs: setting}
