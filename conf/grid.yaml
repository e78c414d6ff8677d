# Every combination of the five sizes, ranked by misclassification risk. The posterior is a sine of a sum over
# five inputs, so it has a product, a kink and two levels to be learnt.
name: grid
task: {kind: nested}
sizes: [500, 2000, 8000]
space:
  h: [2, 4, 8, 16]
  I: [1, 2, 3]
  N: [2, 4, 6]
  L_n: [16, 32, 64, 128, 256]
  d_ff: [4, 32]
search: {objective: misclassification_risk, sampler: grid}
profile: false
seeds: 5
