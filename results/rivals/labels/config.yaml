name: rivals labels
task: {kind: rough, l: 4, d: 2, inputs: null, p: 1.0, K: 1, draws: 100}
sizes: [1000, 4000, 16000]
learner: {kind: grow, layout: proof, pooling: false, hinge_power: null, hinges_only: true}
mode: use_up
space:
  h: {low: 1, high: 128, log: true}
  I: 1
  N: 3
  L_n: 2048
  d_ff: 128
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {objective: root_l2, sampler: caps, trials: 4, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile: {seeds: 8, widen: 1.0, along: h, scouts: 2, per_doubling: 2, reselect: true}
theorem: false
baselines: [holdout, penalized]
final_fit: false
seeds: [40, 30, 20]
rival_seeds: null
seed: 1
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: setting}
