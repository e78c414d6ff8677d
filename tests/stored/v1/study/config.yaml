name: stored
task: {kind: rough, l: 4, d: 2, p: 1.0, K: 1}
sizes: [100, 400]
learner: {kind: grow}
space:
  h: {low: 2, high: 8, log: false}
  I: [1, 2]
  N: 2
  L_n: 40
  d_ff: 8
search: {sampler: tpe, trials: 2, repeats: 1}
theorem: true
seeds: 1
seed: 0
resources: {cpus: 1.0, gpus: 0.0}
