# A study of the learner in hinges.py, on scikit-learn's digits. It has no use for h, I and N.
task: {kind: digits}
sizes: [300, all]
learner: {kind: python, path: hinges.py, class: RandomHinges, options: {knots: 4}}
space:
  h: 1
  I: 1
  N: 1
  L_n: {low: 64, high: 1024, log: true}
  d_ff: 256
  penalty: {low: 0.1, high: 100}
search: {sampler: tpe, trials: 10}
theorem: false
seeds: 3
