# A first study, for a laptop: a rough function of one input, hidden among eight.
name: quick
task: {kind: rough, p: 1, K: 1, l: 4, d: 2}
sizes: [250, 500, 1000, 4000, 32000]
learner: {kind: grow}
space:
  h: {low: 1, high: 64, log: true}
  # The proof's constants. They are held, so that h means the same at every n.
  I: 1
  N: 3
  L_n: {low: 8, high: 512, log: true}
  d_ff: 64
search: {sampler: caps, trials: 6, repeats: 2}
profile: {per_doubling: 3, scouts: 2}
# Small sizes are noisy and cheap, and the ends of the range count most in a slope.
seeds: {250: 96, 500: 64, 1000: 20, 4000: 16, 32000: 20}
rival_seeds: 3
seed: 0
resources: {cpus: 1, gpus: 0}
