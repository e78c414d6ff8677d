# For some hundreds of cores: (2, 2) up to a million samples. `hardmax plan cluster` gives its cost.
name: cluster
task: {kind: rough, p: 2, K: 2, draws: 20}
sizes: [1000, 2700, 7200, 19000, 52000, 140000, 370000, 1000000]
space:
  h: {low: 2, high: 256, log: true}
  I: 1
  N: 9
  L_n: {low: 16, high: 4096, log: true}
  d_ff: 256
search: {trials: 30, repeats: 2, warm_start: false}
profile: {widen: 4}
baselines: [constant, spline, proof]
seeds: 20
resources: {cpus: 1, gpus: 0}
limits: {seconds: 14400, gigabytes: 8}
tracking: {runs: setting}
