# What a user without the posterior gets on (1, 1): sizes that are chosen from labels, and other methods.
name: rivals
task: {kind: rough, p: 1, K: 1, draws: 100}
sizes: [1000, 4000, 16000]
learner: {kind: grow, hinges_only: true}
space: {h: {low: 1, high: 128, log: true}, I: 1, N: 3, L_n: 2048, d_ff: 128}
search: {trials: 4, warm_start: false}
profile: {scouts: 2, seeds: 8}
theorem: false
seed: 1
tracking: {runs: setting}
studies:
  labels: {baselines: [holdout, penalized], seeds: {1000: 40, 4000: 30, 16000: 20}}
  methods: {baselines: [constant, spline, boosting, tuned_boosting, mlp], seeds: 5}
