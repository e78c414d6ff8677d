name: shops
task: {kind: file, path: /data/shops/shops.csv, label: null, header: null, encoding: null, shape: null, id: null, position: null, group: null, ignore: null, categorical: null, symbols: null, text: 
    null, polarity: null, test: null, embedding: null}
sizes: [140]
learner: {kind: grow, layout: packed, pooling: false, hinge_power: null, hinges_only: null}
mode: at_most
space: {h: 4, I: 1, N: 2, L_n: 30, d_ff: 8, learning_rate: null, penalty: null, attention: null, positions: null, norm: null, projection: null}
search: {objective: brier, sampler: caps, trials: 1, repeats: 1, folds: 1, validation_rows: 20000, open_sizes: false, warm_start: true, halving: false}
profile: false
theorem: false
baselines: [constant, logistic, boosting]
final_fit: true
seeds: 1
rival_seeds: null
seed: 0
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: trial}
