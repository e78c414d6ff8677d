name: theorem
task:
  kind: python
  path: posterior.py
  l: 2                  # tokens in a sample
  d: 2                  # numbers in a token
  inputs: [[0, 0]]      # the one that matters: token 0, column 0
  pairs: [[1, 1]]       # its smoothness p, and how many inputs K interact
sizes: [500, 1000, 2000, 4000, 8000]   # the numbers n of training rows
learner: {kind: grow, hinges_only: true}
space:                  # what the search may try
  h: {low: 1, high: 64, log: true}
  I: 1
  N: 3
  L_n: {low: 8, high: 512, log: true}
  d_ff: 64
search: {trials: 6}
profile: {scouts: 2}    # then vary each size alone, first on 2 seeds
seeds: 20               # fresh data sets for each n
rival_seeds: 3          # of those, for the theorem's sizes and the baselines
