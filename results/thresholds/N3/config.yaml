name: thresholds N3
task: {kind: triple, l: 4, d: 2}
sizes: [1000, 3000, 10000, 32000]
learner: {kind: grow, layout: proof, pooling: false, hinge_power: null, hinges_only: null}
mode: use_up
space:
  h: [2, 4, 8, 16, 32]
  I: 3
  N: 3
  L_n: 2048
  d_ff: 128
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {objective: root_l2, sampler: caps, trials: 2, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile: {seeds: 3, widen: 2.0, along: h, scouts: 0, per_doubling: 1, reselect: true}
theorem: false
baselines: []
final_fit: false
seeds: [24, 16, 12, 10]
rival_seeds: null
seed: 1
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: setting}
