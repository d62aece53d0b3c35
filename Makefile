PYTHON ?= python3
# Any arguments for `pip install`. For another build, try: make demo TORCH='torch==2.14.1'
TORCH ?= torch==2.13.0
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct

BIN := .venv/bin
INSTALLED := .venv/installed-$(firstword $(shell echo '$(TORCH)' | cksum))

.PHONY: demo test test-runtimes lint docs install node

demo: install
	$(BIN)/crossvet run --model $(MODEL) --runtime transformers,ctranslate2 \
		--interview junior --limit 5 --set max_new_tokens=256

test: install
	$(BIN)/pytest -m 'not real_model'

test-runtimes: install
	$(BIN)/pytest -m real_model

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cog --check --verbosity=1 docs/*.md

docs: install
	$(BIN)/cog -r docs/*.md

install: $(INSTALLED) node

node: $(INSTALLED)
	@sh scripts/ensure-node.sh

# torch goes first, or an engine's dependencies would choose the build.
$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("crossvet needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(foreach word,$(TORCH),'$(word)')
	$(BIN)/pip install --quiet --editable '.[transformers,ctranslate2,dev]'
	$(BIN)/python -m compileall -q crossvet runtimes
	@rm -f .venv/installed-*
	@touch $@
