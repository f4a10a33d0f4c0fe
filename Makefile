# Each target installs what it needs, into environments inside this folder.

PYTHON ?= python3
VENV ?= .venv
# The layers' bytecode has to come from the Python version that Lambda runs. The SAM CLI runs on it
# too, because the pydantic that it pins has no build for 3.15.
LAMBDA_PYTHON ?= python3.14
LAYER_ARCH ?= aarch64
LAYER_SERVICES := dynamodb kms secretsmanager sns
SEEDS ?= 1000
SAM ?= .venv-sam/bin/sam
BENCH ?= $(patsubst tests/benchmarks/bench_%.py,%,$(wildcard tests/benchmarks/bench_*.py))
FRAMEWORKS := fastmcp langchain langchain-openai openai-agents 'pydantic-ai-slim[openai]' \
	'strands-agents[openai]'

BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
# Nothing here needs an AWS account, so nothing gets one.
OFFLINE := AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_DEFAULT_REGION=us-east-1 \
	AWS_EC2_METADATA_DISABLED=true
export SAM_CLI_TELEMETRY := 0
# The tests start many processes, which would each compile Earmark again without its bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

.DEFAULT_GOAL := help
.PHONY: help demo test test-slow lint test-ministack test-packaging test-frameworks sam-check soak \
	bench bench-contention deploy destroy smoke constraints build-SharedLayer build-GatewayLayer \
	lambda-python stack-name

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

demo: $(VENV)/.demo ## Watch the race and the lost reply being prevented
	@$(BIN)/earmark demo

test: $(VENV)/.dev $(if $(shell command -v npm),.venv-node/node_modules) ## Run the tests, offline
	$(PYTEST) -m 'not slow' $(TESTS)

test-slow: $(VENV)/.dev ## Run the few tests that take long: crashes, load and planted bugs
	$(PYTEST) -m slow

lint: $(VENV)/.dev ## Check style, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-ministack: $(VENV)/.dev .venv-ministack/.installed ## Run the store's and the API's tests on a second engine
	$(BIN)/python -m tests.second_engine .venv-ministack/bin/ministack -q tests/store tests/api

test-packaging: $(VENV)/.dev ## Install the wheel, each extra and the layer afresh, and run them
	LAMBDA_PYTHON=$(LAMBDA_PYTHON) $(BIN)/pytest -q tests/packaging

test-frameworks: .venv-frameworks/.installed ## Run the guards inside agent frameworks and FastMCP
	$(OFFLINE) .venv-frameworks/bin/pytest -q --confcutdir tests/frameworks tests/frameworks

sam-check: .venv-sam/.installed ## Validate the template and build it
	$(OFFLINE) .venv-sam/bin/sam validate --lint
	$(OFFLINE) LAMBDA_PYTHON=$(LAMBDA_PYTHON) .venv-sam/bin/sam build

soak: $(VENV)/.dev ## Simulate SEEDS=N runs with faults
	$(BIN)/python -m tests.simulation.soak --seeds $(SEEDS)

bench: $(VENV)/.dev ## Run every benchmark, or BENCH=name
	@for name in $(BENCH); do \
		echo "== $$name"; $(OFFLINE) $(BIN)/python -m tests.benchmarks.bench_$$name || exit; \
	done

bench-contention: $(VENV)/.dev ## Simulate one hot budget; JSON=1 prints JSON lines
	@$(OFFLINE) $(BIN)/python -m tests.benchmarks.bench_contention

SAM_INSTALLED = $(if $(filter .venv-sam/%,$(SAM)),.venv-sam/.installed)
DEPLOY = $(SAM) deploy --stack-name "$(STACK)" --resolve-s3 --capabilities CAPABILITY_IAM \
	--no-confirm-changeset --no-fail-on-empty-changeset --parameter-overrides $(PARAMETERS)

# A rollback cannot remove a protected table, so a new stack's is protected once the stack stands.
deploy: stack-name $(SAM_INSTALLED) ## Build and deploy STACK=name, with PARAMETERS="Name=value ..."
	LAMBDA_PYTHON=$(LAMBDA_PYTHON) $(SAM) build
	$(SAM) list stack-outputs --stack-name "$(STACK)" >/dev/null 2>&1 || $(DEPLOY) ProtectLedger=false
	$(DEPLOY) ProtectLedger=true

destroy: stack-name $(SAM_INSTALLED) $(VENV)/.demo ## Delete STACK=name and its upstreams' credentials
	$(SAM) delete --stack-name "$(STACK)"
	$(BIN)/python -m earmark.cli.stack.delete_secrets "$(STACK)"

stack-name:
	@test -n "$(STACK)" || { echo "Name the stack: make $(MAKECMDGOALS) STACK=earmark" >&2; exit 1; }

smoke: $(VENV)/.demo ## Check the stack at URL=... and GATEWAY_URL=..., as the admin in EARMARK_KEY
	@$(BIN)/python -m tests.smoke "$(URL)" "$(GATEWAY_URL)"

constraints: $(VENV)/.dev ## Pin every dependency at its latest release
	$(BIN)/python $(INSTALL) uv
	$(PIN) --all-extras pyproject.toml -o constraints.txt
	echo aws-sam-cli | $(PIN) - -o .ci/sam.txt
	printf "ministack\ncryptography\n" | $(PIN) - -o .ci/ministack.txt
	printf "%s\n" pytest $(FRAMEWORKS) | \
		$(PIN) --extra llm --extra local --extra mcp pyproject.toml - -o .ci/frameworks.txt

PIN = $(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.14 --no-header --no-annotate

# `sam build` calls these two, and gives ARTIFACTS_DIR.
LAYER = $(ARTIFACTS_DIR)/python
INTO_LAYER = $(LAMBDA_PYTHON) $(INSTALL) -c constraints.txt --no-compile --only-binary :all: \
	--platform manylinux2014_$(LAYER_ARCH) --platform manylinux_2_28_$(LAYER_ARCH) --target "$(LAYER)"
COMPILE_LAYER = $(LAMBDA_PYTHON) -m compileall -q -j 0 --invalidation-mode unchecked-hash "$(LAYER)"

build-SharedLayer: lambda-python
	$(INTO_LAYER) '.[aws]'
	@# botocore lists its 400 services at every cold start.
	find "$(LAYER)/botocore/data" -mindepth 1 -maxdepth 1 -type d \
		$(LAYER_SERVICES:%=! -name %) -exec rm -r {} +
	$(COMPILE_LAYER)

build-GatewayLayer: lambda-python
	$(INTO_LAYER) aiohttp genai-prices httptools sentencepiece tiktoken uvicorn
	$(COMPILE_LAYER)
	if [ -d vocabularies ]; then cp -R vocabularies "$(ARTIFACTS_DIR)/vocabularies"; fi

lambda-python:
	@$(LAMBDA_PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' || \
		{ echo "The layers and the SAM CLI need Python 3.14. Install it, or set LAMBDA_PYTHON." >&2; exit 1; }

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "Earmark needs Python 3.14 or later. Try: make PYTHON=python3.15" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

# Progress goes to stderr, so that a target's own output can be piped.
$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Earmark into $(VENV) ..." >&2
	@$(BIN)/python $(INSTALL) -c constraints.txt -e '.[local,gateway]' >&2
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Earmark and its test tools into $(VENV) ..." >&2
	@$(BIN)/python $(INSTALL) -c constraints.txt -e '.[dev]' >&2
	@touch $@ $(VENV)/.demo

# The frameworks hold the MCP SDK back to an older release.
.venv-frameworks/.installed: pyproject.toml .ci/frameworks.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $(INSTALL) -c .ci/frameworks.txt -e '.[llm,local,mcp]' pytest $(FRAMEWORKS)
	@touch $@

.venv-node/node_modules: .ci/package.json
	mkdir -p $(@D) && cp $< $(@D)
	npm install --prefix $(@D) --engine-strict --loglevel error --no-package-lock --no-audit \
		--no-fund --no-update-notifier
	@touch $@

# SAM CLI and ministack each pin a botocore of their own.
.venv-sam/.installed: override PYTHON = $(LAMBDA_PYTHON)
.venv-sam/.installed: | lambda-python
.venv-%/.installed: .ci/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $(INSTALL) -r $<
	@touch $@
