name: lengths l8-unpooled
task: {kind: pooled, l: 8, d: 2, function: sum}
sizes: [500, 2000, 8000]
learner: {kind: grow, layout: packed, pooling: false, hinge_power: null, hinges_only: null}
mode: at_most
space: {h: 256, I: 256, N: 96, L_n: 2304, d_ff: 256, learning_rate: null, penalty: null, attention: null, positions: null, norm: null, projection: null}
search: {objective: root_l2, sampler: caps, trials: 20, repeats: 1, folds: 0, validation_rows: all, open_sizes: false, warm_start: true, halving: false}
profile: false
theorem: false
baselines: [constant]
final_fit: false
seeds: 5
rival_seeds: null
seed: 1
resources: {cpus: 1.0, gpus: 0.0}
limits: {seconds: 3600.0, gigabytes: 16.0}
tracking: {runs: setting}
