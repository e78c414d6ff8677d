name: stored
task: {kind: rough, l: 4, d: 2, p: 1.0, K: 1}
sizes: [100]
learner: {kind: gradient, learning_rate: 0.04, steps: 9, batch_size: 32, penalty: 1.0}
space:
  h: {low: 2, high: 8, log: false}
  I: 1
  N: [1, 2]
  L_n: 40
  d_ff: 8
  learning_rate: {low: 0.001, high: 0.1, log: true}
search: {sampler: caps, trials: 6, repeats: 1, warm_start: true, halving: true}
theorem: true
seeds: 1
seed: 0
resources: {cpus: 2.0, gpus: 0.0}
