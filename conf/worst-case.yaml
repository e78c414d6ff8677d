# Theorem 1's own quantity for p = 1: the excess risk on the worst member of a family that does not know n.
name: worst-case
task: {kind: bumps, p: 1}
sizes: [500, 1000, 2000, 4000, 8000, 32000, 128000]
space: {h: [2, 4, 8, 16, 32], I: 1, N: 3, L_n: 2048, d_ff: 128}
search: {trials: 2, warm_start: false}
# A worst case is nearly flat in h, so doublings are fine enough.
profile:
  widen: 4
  per_doubling: 1
  seeds: {500: 32, 1000: 24, 2000: 16, 4000: 12, 8000: 8, 32000: 6, 128000: 5}
seeds: {500: 100, 1000: 100, 2000: 64, 4000: 32, 8000: 24, 32000: 24, 128000: 20}
rival_seeds: 8
seed: 1
tracking: {runs: setting}
