# p = 2 with a negative control. Plain hinges fit a sine no faster than a function of p = 2, and cubic ones do.
name: powers
sizes: [1000, 2000, 4000, 16000, 64000]
learner: {kind: grow, hinge_power: 3, hinges_only: true}
space: {h: {low: 1, high: 16, log: true}, I: 1, N: 5, L_n: 2048, d_ff: 128}
search: {trials: 3, warm_start: false}
profile: {widen: 4, scouts: 2, per_doubling: 4, seeds: {1000: 40, 4000: 12, 16000: 8}}
theorem: false
baselines: []
seeds: {1000: 120, 4000: 24, 16000: 16, 64000: 20}
seed: 1
tracking: {runs: setting}
studies:
  p2-k1: {task: {kind: rough, p: 2, K: 1, draws: 100}}
  smooth: {task: {kind: smooth, p: 2}}
