# The control: mini-batch training from a random support, with its learning rate searched and weak trials stopped.
name: gradient
task: {kind: cross}
sizes: [500, 2000]
learner: {kind: gradient}
space:
  h: {low: 2, high: 16, log: true}
  I: [1, 2]
  N: [1, 2, 3]
  L_n: {low: 32, high: 512, log: true}
  d_ff: 16
  learning_rate: {low: 0.002, high: 0.2}
search: {trials: 12, halving: true}
profile: false
seeds: 2
