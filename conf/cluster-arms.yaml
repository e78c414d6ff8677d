# The `arms` study to a million rows, for a cluster.
name: cluster-arms
sizes: [4000, 16000, 64000, 256000, 1000000]
learner: {kind: grow, layout: packed, pooling: false, hinges_only: true}
space:
  h: {low: 1, high: 256, log: true}
  I: 256  # only room for values
  L_n: {low: 8, high: 4096, log: true}
  d_ff: {low: 1, high: 256, log: true}
search: {trials: 12, warm_start: false}
profile: {scouts: 4, per_doubling: 3, seeds: {4000: 80, 1000000: 16}}
theorem: false
baselines: []
seeds: {4000: 200, 1000000: 32}
seed: 2
limits: {seconds: 1800, gigabytes: 8}
tracking: {runs: setting}
# N is the least that the function needs: a layer for each input that interacts.
studies:
  p1-k1-both: &p1-k1
    task: {kind: rough, p: 1, K: 1, draws: 100}
    space: {N: 1}
    profile: {along: both}
  p1-k1-units: {<<: *p1-k1, space: {N: 1, h: 1}, profile: {along: d_ff}}
  p1-k1-heads: {<<: *p1-k1, space: {N: 1, d_ff: 1}, profile: {along: h}, learner: {layout: heads}}
  p2-k2-both: &p2-k2
    task: {kind: rough, p: 2, K: 2, draws: 100}
    space: {N: 2}
    profile: {along: both}
  p2-k2-units: {<<: *p2-k2, space: {N: 2, h: 1}, profile: {along: d_ff}}
  p2-k2-heads: {<<: *p2-k2, space: {N: 2, d_ff: 1}, profile: {along: h}, learner: {layout: heads}}
