# A first study, for a laptop: a rough function of one input, hidden among eight.
name: quick
task: {kind: rough, p: 1, K: 1, l: 4, d: 2}
sizes: [250, 700, 2000, 5600, 16000]
learner: {kind: grow}
space:
  h: {low: 1, high: 64, log: true}
  I: [1, 2]
  N: [1, 2, 4]
  L_n: {low: 8, high: 512, log: true}
  d_ff: [16, 64]
search: {sampler: caps, trials: 10, repeats: 2}
profile: true
seeds: 5
seed: 0
resources: {cpus: 1, gpus: 0}
