# One rough function of one input, among 4 to 256 inputs, which grow by l and by d. The active one moves too.
name: dimension
task: {kind: rough, p: 1, K: 1, draws: 5}
sizes: [500, 1200, 2800, 6700, 16000]
space: {h: {low: 1, high: 128, log: true}, I: 1, N: 3, L_n: 2048, d_ff: 128}
search: {trials: 3, warm_start: false}
profile: true
theorem: false
baselines: [neighbours]
seeds: 5
tracking: {runs: setting}
studies:
  l2-d2: {task: {l: 2, d: 2, inputs: [[0, 0]]}}
  l8-d2: {task: {l: 8, d: 2, inputs: [[5, 1]]}}
  l2-d8: {task: {l: 2, d: 8, inputs: [[1, 3]]}}
  l32-d2: {task: {l: 32, d: 2, inputs: [[20, 0]]}}
  l2-d32: {task: {l: 2, d: 32, inputs: [[0, 17]]}}
  l16-d16: {task: {l: 16, d: 16, inputs: [[9, 12]]}}
