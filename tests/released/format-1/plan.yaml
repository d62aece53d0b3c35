title: A sample
models: [m]
runtimes: [{name: openai, label: served}]
params: [greedy, {temperature: 0.5}]
templates: [template.json]
suites: [suite.yaml]
seeds: [1, 2]
iterations: 2
exclude:
  - {params: greedy, seed: 2}
  - {params: custom, seed: 1}
baseline: {params: greedy}
