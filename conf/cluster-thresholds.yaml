# The `thresholds` study to a million rows, for a cluster.
name: cluster-thresholds
sizes: [4000, 16000, 64000, 256000, 1000000]
space: {h: [2, 4, 8, 16, 32], L_n: 2048, d_ff: 128}
search: {trials: 2, warm_start: false}
profile: {widen: 4, scouts: 2, seeds: 8}
theorem: false
baselines: []
seeds: {4000: 80, 1000000: 20}
seed: 2
limits: {seconds: 1800, gigabytes: 8}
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
