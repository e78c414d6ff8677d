# A study of six sizes up to 64,000, on which the driver is measured.
name: six-sizes
task: {kind: rough, p: 1, K: 1, draws: 10}
sizes: [250, 750, 2300, 7000, 21000, 64000]
space:
  h: {low: 1, high: 128, log: true}
  # The proof's constants: Remark 1's I, and Theorem 2's N for it. Held, so that h means the same at every n.
  I: 1
  N: 3
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
search: {trials: 10, warm_start: false}
profile: {widen: 4}
baselines: [constant, spline, proof]
seeds: 10
limits: {seconds: 15}
tracking: {runs: setting}
