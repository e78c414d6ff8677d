# Theorem 1's own quantity for p = 1: the excess risk on the worst member of a family that does not know n.
# The smallest n and the seeds follow from a pilot with seed 1. Below n = 2,000 a single term did as well as any number.
name: worst-case
task: {kind: bumps, p: 1}
sizes: [2000, 4000, 8000, 32000, 128000]
# A worst case is nearly flat in h, so doublings are fine enough.
learner: {kind: grow, hinges_only: true}
space: {h: [1, 2, 4, 8, 16, 32, 64], I: 1, N: 3, L_n: 2048, d_ff: 128}
search: {trials: 3, warm_start: false}
profile:
  scouts: 4
  seeds: {2000: 56, 4000: 32, 8000: 16, 32000: 14, 128000: 12}
seeds: {2000: 100, 4000: 100, 8000: 48, 32000: 48, 128000: 48}
rival_seeds: 16
seed: 2
tracking: {runs: setting}
