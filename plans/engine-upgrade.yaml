# Did the upgrade break anything? Install crossvet and one version of the engine in each of
# .venv-before and .venv-after, then: crossvet run engine-upgrade --fail-on-regression
title: Did the upgrade break anything?
model: HuggingFaceTB/SmolLM2-135M-Instruct
runtimes:
  - {name: ctranslate2, label: before, python: .venv-before/bin/python}
  - {name: ctranslate2, label: after, python: .venv-after/bin/python}
suite: junior
set: {max_new_tokens: 384, stop_after_code: true}
baseline: {runtime: before}
