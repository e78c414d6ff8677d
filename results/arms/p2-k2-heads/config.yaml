name: arms p2-k2-heads
task: {kind: rough, l: 4, d: 2, inputs: null, p: 2.0, K: 2, draws: 100}
sizes: [2000, 4000, 8000, 16000, 32000]
learner: {kind: grow, layout: heads, pooling: false, hinge_power: null, hinges_only: true}
mode: use_up
space:
  h: {low: 1, high: 64, log: true}
  I: 256
  N: 2
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 1
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {objective: root_l2, sampler: caps, trials: 5, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile:
  seeds: [12, 8, 5, 5, 5]
  widen: 1.0
  along: h
  scouts: 2
  per_doubling: 2
  reselect: true
theorem: false
baselines: []
final_fit: false
seeds: [24, 16, 8, 8, 8]
rival_seeds: null
seed: 1
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: setting}
