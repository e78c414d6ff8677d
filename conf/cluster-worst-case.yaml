# The worst case for p = 1 and p = 2, to a million rows, for a cluster.
name: cluster-worst-case
sizes: [1000, 4000, 16000, 64000, 256000, 1000000]
learner: {kind: grow, hinges_only: true}
space: {h: [2, 4, 8, 16, 32, 64], I: 1, L_n: 4096, d_ff: 256}
search: {trials: 4, repeats: 2, warm_start: false}
profile:
  widen: 4
  per_doubling: 1
  seeds: {1000: 100, 1000000: 16}
seeds: {1000: 400, 1000000: 50}
rival_seeds: 10
seed: 2
limits: {seconds: 1800, gigabytes: 8}
tracking: {runs: setting}
studies:
  p1: {task: {kind: bumps, p: 1}, space: {N: 3}}
  p2: {task: {kind: bumps, p: 2}, space: {N: 5}}
