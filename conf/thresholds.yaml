# Whether a fixed I, and a fixed N, suffice at every n, each on a task that needs it. Every value gets its own best h.
name: thresholds
sizes: [1000, 3000, 10000, 32000]
space: {h: [2, 4, 8, 16, 32], L_n: 2048, d_ff: 128}
search: {trials: 2, warm_start: false}
profile: {widen: 2, per_doubling: 1, seeds: 3}
theorem: false
baselines: []
seeds: {1000: 24, 3000: 16, 10000: 12, 32000: 10}
seed: 1
tracking: {runs: setting}
studies:
  I1: {task: {kind: ridge}, space: {I: 1, N: 8}}
  I2: {task: {kind: ridge}, space: {I: 2, N: 8}}
  I3: {task: {kind: ridge}, space: {I: 3, N: 8}}
  I4: {task: {kind: ridge}, space: {I: 4, N: 8}}
  N2: {task: {kind: triple}, space: {I: 3, N: 2}}
  N3: {task: {kind: triple}, space: {I: 3, N: 3}}
  N4: {task: {kind: triple}, space: {I: 3, N: 4}}
  N6: {task: {kind: triple}, space: {I: 3, N: 6}}
