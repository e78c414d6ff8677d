# From the paper's encoder to the standard one, on two tasks. All share the trainer, the sizes and the rates to choose from.
name: variants
task: {kind: cross}
sizes: [500, 2000, 8000]
learner: {kind: dense}
space: {h: 4, I: 1, N: 2, L_n: 300, d_ff: 16, learning_rate: [0.003, 0.012, 0.05]}
search: {sampler: grid}
baselines: [constant]
seeds: 3
studies:
  cross-paper: {}
  cross-sinusoidal: {space: {positions: sinusoidal}}
  cross-softmax: {space: {attention: softmax}}
  cross-layernorm: {space: {norm: layer}}
  cross-standard: {space: {attention: softmax, positions: sinusoidal, norm: layer, projection: linear}}
  cross-standard-full: {space: {attention: softmax, positions: sinusoidal, norm: layer, projection: linear, L_n: none}}
  nested-paper: {task: {kind: nested}}
  nested-sinusoidal: {task: {kind: nested}, space: {positions: sinusoidal}}
  nested-softmax: {task: {kind: nested}, space: {attention: softmax}}
  nested-layernorm: {task: {kind: nested}, space: {norm: layer}}
  nested-standard:
    task: {kind: nested}
    space: {attention: softmax, positions: sinusoidal, norm: layer, projection: linear}
  nested-standard-full:
    task: {kind: nested}
    space: {attention: softmax, positions: sinusoidal, norm: layer, projection: linear, L_n: none}
