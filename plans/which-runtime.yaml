# Does the model score the same on each engine, and which is fastest?
title: Which runtime?
model: HuggingFaceTB/SmolLM2-135M-Instruct
runtimes:
  - transformers
  - ctranslate2
  # - {name: vllm, python: .venv-vllm/bin/python}
precision: fp32
params: [greedy, precise]
suite: junior
set: {max_new_tokens: 384, stop_after_code: true}
baseline: {runtime: transformers, params: greedy}
