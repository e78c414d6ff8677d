name: rate-p2-k2
task: {kind: rough, l: 4, d: 2, inputs: null, p: 2.0, K: 2, draws: 100}
sizes: [2000, 4000, 8000, 16000, 32000, 64000]
learner: {kind: grow, layout: proof, pooling: false, hinge_power: null, hinges_only: true}
mode: use_up
space:
  h: {low: 1, high: 128, log: true}
  I: 1
  N: 9
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {objective: root_l2, sampler: caps, trials: 8, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile:
  seeds: [24, 16, 10, 8, 8, 8]
  widen: 4.0
  along: h
  scouts: 2
  per_doubling: 2
  reselect: true
theorem: true
baselines: [constant, spline, proof]
final_fit: false
seeds: [60, 40, 16, 12, 12, 16]
rival_seeds: 5
seed: 1
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 20.0, gigabytes: 16.0}
tracking: {runs: setting}
