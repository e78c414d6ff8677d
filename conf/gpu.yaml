# Fits that are large enough to keep a card busy. docs/gpu.md says which are.
name: gpu
task: {kind: rough, p: 2, K: 2, draws: 5}
sizes: [250000, 500000, 1000000]
search: {trials: 12}
profile: false
theorem: false
baselines: [constant]
seeds: 5
# Two trials on each card, so that one computes while the other is in Python. Without MPS they only take turns on it.
resources: {cpus: 1, gpus: 0.5}
studies:
  grow:
    space: {h: {low: 16, high: 128, log: true}, I: 1, N: 9, L_n: {low: 128, high: 2048, log: true}, d_ff: 128}
  gradient:
    learner: {kind: gradient, batch_size: 16384}
    space:
      h: {low: 8, high: 64, log: true}
      I: 1
      N: 3
      L_n: {low: 512, high: 4096, log: true}
      d_ff: 64
      learning_rate: {low: 0.005, high: 0.1}
    search: {halving: true}
