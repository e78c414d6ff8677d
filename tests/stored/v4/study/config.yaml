name: stored
task: {kind: rough, l: 4, d: 2, inputs: null, p: 1.0, K: 1, draws: 2}
sizes: [200]
learner: {kind: grow}
space:
  h:
    times: {low: 0.3, high: 1.0, log: true}
  I: 1
  N: 2
  L_n: 64
  d_ff: 8
  learning_rate: null
search: {sampler: caps, trials: 2, repeats: 1, warm_start: true, halving: false}
profile: {widen: 1.0, reselect: true}
theorem: true
baselines: [constant]
seeds: 1
seed: 0
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 60.0, gigabytes: 16.0}
