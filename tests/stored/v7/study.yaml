name: shops
task: {kind: file, path: shops.csv}
sizes: all
space: {h: 4, I: 1, N: 2, L_n: 30, d_ff: 8}
search: {trials: 1, folds: 1, open_sizes: false}
theorem: false
baselines: [constant, logistic, boosting]
seeds: 1
