# The exponents for (p, K) = (1, 2), from the n at which the strongest cosine has 25 noise variances.
name: rate-p1-k2
task: {kind: rough, p: 1, K: 2, draws: 100}
sizes: [4000, 8000, 16000, 32000, 64000]
learner: {kind: grow, hinges_only: true}
space:
  h: {low: 1, high: 128, log: true}
  # The proof's constants: Remark 1's I, and Theorem 2's N for it. Held, so that h means the same at every n.
  I: 1
  N: 5
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
search: {trials: 8, warm_start: false}
profile:
  widen: 4
  scouts: 2
  seeds: {4000: 16, 8000: 10, 16000: 6, 32000: 6, 64000: 6}
baselines: [constant, spline, proof]
seeds: {4000: 40, 8000: 24, 16000: 10, 32000: 10, 64000: 12}
rival_seeds: 5
seed: 1
limits: {seconds: 40}
tracking: {runs: setting}
