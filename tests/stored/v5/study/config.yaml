name: reviews
task:
  kind: file
  path: /data/reviews/reviews.txt
  label: null
  header: null
  encoding: null
  shape: null
  id: null
  position: null
  group: null
  ignore: null
  categorical: null
  text: null
  polarity: null
  test: null
  embedding: {model: /data/reviews/bert, states: contextual, l: 2, d: 8, tokens: 128}
sizes: [42]
learner: {kind: grow}
space: {h: 4, I: 1, N: 1, L_n: 16, d_ff: 8, learning_rate: null, penalty: null, attention: null, positions: null, norm: null, projection: null}
search: {sampler: caps, trials: 20, repeats: 1, warm_start: true, halving: false}
profile: false
theorem: false
baselines: []
seeds: 1
seed: 0
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
