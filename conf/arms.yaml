# h and d_ff as the encoder really has them: hidden units beside one head, heads alone, and the theorem's d_ff = 2h + 2.
name: arms
learner: {kind: grow, layout: packed, pooling: false, hinges_only: true}
space:
  h: {low: 1, high: 64, log: true}
  I: 256  # only room for values
  L_n: {low: 8, high: 2048, log: true}
  d_ff: {low: 1, high: 64, log: true}
search: {trials: 5, warm_start: false}
profile: {scouts: 2, seeds: [12, 8, 5, 5, 5]}
theorem: false
baselines: []
seeds: [24, 16, 8, 8, 8]
seed: 1
tracking: {runs: setting}
# N is the least that the function needs: a layer for each input that interacts.
studies:
  p1-k1-both: &p1-k1
    task: {kind: rough, p: 1, K: 1, draws: 100}
    sizes: [4000, 8000, 16000, 32000, 64000]
    space: {N: 1}
    profile: {along: both}
  p1-k1-units: {<<: *p1-k1, space: {N: 1, h: 1}, profile: {along: d_ff}}
  p1-k1-heads: {<<: *p1-k1, space: {N: 1, d_ff: 1}, profile: {along: h}, learner: {layout: heads}}
  p2-k2-both: &p2-k2
    task: {kind: rough, p: 2, K: 2, draws: 100}
    sizes: [2000, 4000, 8000, 16000, 32000]
    space: {N: 2}
    profile: {along: both}
  p2-k2-units: {<<: *p2-k2, space: {N: 2, h: 1}, profile: {along: d_ff}}
  p2-k2-heads: {<<: *p2-k2, space: {N: 2, d_ff: 1}, profile: {along: h}, learner: {layout: heads}}
