# A sum over all l tokens, so that every token matters, fitted with pooled terms and without.
name: lengths
task: {kind: pooled, function: sum}
sizes: [500, 2000, 8000]
# Upper limits that leave the learner free. There is nothing to search.
space: {h: 256, I: 256, N: 96, L_n: 2304, d_ff: 256}
profile: false
theorem: false
baselines: [constant]
seeds: 5
seed: 1
tracking: {runs: setting}
studies:
  l8-pooled: {task: {l: 8}}
  l8-unpooled: {task: {l: 8}, learner: {kind: grow, pooling: false}}
  l32-pooled: {task: {l: 32}}
  l32-unpooled: {task: {l: 32}, learner: {kind: grow, pooling: false}}
  l128-pooled: {task: {l: 128}}
  l128-unpooled: {task: {l: 128}, learner: {kind: grow, pooling: false}}
