# Real data with no download: scikit-learn's 1,797 images of digits. A token is a row of 8 pixels, so l = d = 8.
name: digits
task: {kind: digits}
sizes: [150, 300, 600, all]
learner: {kind: grow, layout: proof}
space:
  h: {low: 8, high: 96, log: true}
  I: [1, 2]
  N: [2, 4, 8]
  L_n: {low: 64, high: 1024, log: true}
  d_ff: 128
search: {trials: 10}
seeds: 5
