# The full design of the rate studies, to a million rows, for a cluster. `hardmax plan cluster-rates` gives its cost.
name: cluster-rates
sizes: [4000, 16000, 64000, 256000, 1000000]
learner: {kind: grow, hinges_only: true}
space: {h: {low: 1, high: 256, log: true}, I: 1, L_n: {low: 8, high: 4096, log: true}, d_ff: 256}
search: {trials: 12, warm_start: false}
profile:
  widen: 4
  scouts: 4
  per_doubling: 4
  seeds: {4000: 80, 16000: 60, 64000: 40, 256000: 20, 1000000: 20}
baselines: [constant, spline, proof]
seeds: {4000: 400, 16000: 200, 64000: 100, 256000: 80, 1000000: 60}
rival_seeds: 10
seed: 2
limits: {seconds: 1800, gigabytes: 8}
tracking: {runs: setting}
# I and N are the proof's constants: Remark 1's I, and Theorem 2's N for it.
studies:
  p1-k1: {task: {kind: rough, p: 1, K: 1, draws: 100}, space: {N: 3}}
  p2-k1: {task: {kind: rough, p: 2, K: 1, draws: 100}, space: {N: 5}}
  smooth: {task: {kind: smooth}, space: {N: 3}}
  p2-k2: {task: {kind: rough, p: 2, K: 2, draws: 100}, space: {N: 9}}
  p1-k2: {task: {kind: rough, p: 1, K: 2, draws: 100}, space: {N: 5}}
  two-level: {task: {kind: two_level, draws: 100}, space: {I: 3, N: 27}}
  p2-k1-cubic: {task: {kind: rough, p: 2, K: 1, draws: 100}, space: {N: 5}, learner: {hinge_power: 3}}
  smooth-cubic: {task: {kind: smooth, p: 2}, space: {N: 5}, learner: {hinge_power: 3}}
