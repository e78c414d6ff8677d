name: crossing
task: {kind: cross}              # a built-in function: the product of two inputs decides
sizes: [500, 2000, 8000]
search: {trials: 12}
profile: false
seeds: 5
resources: {cpus: 1, gpus: 0}    # what each trial reserves on a node
tracking: {runs: setting}        # one MLflow run for all seeds of a setting
