# grow against gradient on one task, with the same space, the same number of trials and the same data.
name: trainers
task: {kind: rough, p: 1, K: 1, draws: 5}
sizes: [250, 700, 2000, 5600, 16000]
space:
  h: {low: 1, high: 32, log: true}
  I: [1, 2]
  N: [1, 2, 3]
  L_n: {low: 8, high: 512, log: true}
  d_ff: 32
search: {trials: 12}
profile: false
theorem: false
seeds: 5
studies:
  grow: {learner: {kind: grow}}
  gradient: {learner: {kind: gradient}}
