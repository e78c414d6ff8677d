name: rate-p2-k1
task: {kind: rough, l: 4, d: 2, inputs: null, p: 2.0, K: 1, draws: 100}
sizes: [2000, 4000, 8000, 16000, 64000, 256000]
learner: {kind: grow, layout: proof, pooling: false, hinge_power: null, hinges_only: true}
mode: use_up
space:
  h: {low: 1, high: 32, log: true}
  I: 1
  N: 5
  L_n: {low: 8, high: 2048, log: true}
  d_ff: 128
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {objective: root_l2, sampler: caps, trials: 6, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: false, halving: false}
profile:
  seeds: [80, 48, 24, 16, 16, 16]
  widen: 4.0
  along: h
  scouts: 2
  per_doubling: 4
  reselect: true
theorem: true
baselines: [constant, spline, proof]
final_fit: false
seeds: [300, 200, 100, 24, 48, 48]
rival_seeds: 5
seed: 2
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 40.0, gigabytes: 16.0}
tracking: {runs: setting}
