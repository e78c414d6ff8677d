name: shops
task: {kind: file, path: /data/shops/shops.csv, label: null, header: null, encoding: null, shape: null, id: null, position: null, group: null, ignore: null, categorical: null, text: null, polarity: 
    null, test: null, embedding: null}
sizes: [140]
learner: {kind: grow}
mode: at_most
space:
  h: [2, 4, 6]
  I: 1
  N: 2
  L_n: 30
  d_ff: 8
  learning_rate: null
  penalty: null
  attention: null
  positions: null
  norm: null
  projection: null
search: {sampler: caps, trials: 2, repeats: 1, folds: 8, open_sizes: true, warm_start: true, halving: false}
profile: false
theorem: false
baselines: [constant]
final_fit: true
seeds: 1
seed: 0
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
