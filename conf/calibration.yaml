# A check of the analysis: a spline that is told the active inputs, for which the exponents are known to hold.
name: calibration
sizes: [250, 500, 1000, 2000, 4000, 8000, 16000, 32000, 64000]
learner: {kind: spline}
space: {I: 1, N: 1, L_n: 1024, d_ff: 1}
search: {trials: 4, warm_start: false}
profile: true
theorem: false
baselines: []
seeds: 10
# A quadratic spline has at least three basis functions for each input.
tracking: {runs: setting}
studies:
  p1-k1: {task: {kind: rough, p: 1, K: 1}, space: {h: {low: 3, high: 1024, log: true}}}
  p2-k1: {task: {kind: rough, p: 2, K: 1}, space: {h: {low: 3, high: 1024, log: true}}}
  p1-k2: {task: {kind: rough, p: 1, K: 2}, space: {h: {low: 9, high: 1024, log: true}}}
  p2-k2: {task: {kind: rough, p: 2, K: 2}, space: {h: {low: 9, high: 1024, log: true}}}
  # Blind to the composition, so it should have the exponents of (1, 2), and not the task's own.
  two-level: {task: {kind: two_level}, space: {h: {low: 9, high: 1024, log: true}}}
