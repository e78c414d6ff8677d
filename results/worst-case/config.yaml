name: worst-case
task: {kind: bumps, l: 4, d: 2, inputs: null, p: 1.0, M: null, draws: 100}
sizes: [2000, 4000, 8000, 32000, 128000]
learner: {kind: grow, layout: proof, pooling: false, hinge_power: null, hinges_only: true}
mode: use_up
space:
  h: [1, 2, 4, 8, 16, 32, 64]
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
search: {objective: excess_risk, sampler: caps, trials: 3, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile:
  seeds: [56, 32, 16, 14, 12]
  widen: 1.0
  along: h
  scouts: 4
  per_doubling: 2
  reselect: true
theorem: false
baselines: [constant]
final_fit: false
seeds: [100, 100, 48, 48, 48]
rival_seeds: 16
seed: 2
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: setting}
