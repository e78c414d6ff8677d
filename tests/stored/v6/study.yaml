name: shops
task: {kind: file, path: shops.csv}
sizes: all
space: {h: [2, 4, 6], I: 1, N: 2, L_n: 30, d_ff: 8}
search: {trials: 2}
theorem: false
baselines: [constant]
seeds: 1
