# What does a smaller precision cost? Decoding is greedy, so that chance adds nothing of its own.
title: Which quantisation?
model: HuggingFaceTB/SmolLM2-135M-Instruct
runtimes: [transformers, ctranslate2]
precisions: [fp32, bf16, int8]
suite: junior
set: {max_new_tokens: 384, stop_after_code: true}
exclude:
  - {runtime: transformers, precision: int8}  # slow without a GPU
  - {runtime: ctranslate2, precision: bf16}   # needs a GPU
baseline: {runtime: transformers, precision: fp32}
fidelity: true  # tokens show differences that are too small for the scores
