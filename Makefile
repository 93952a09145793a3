PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(PATH):$(CURDIR)/build/tools
# What dotprod and i8mm change.
PRODUCTS := depthwise_conv2d conv2d conv3d fully_connected batch_matmul --type qasymm8 --type qasymm8_signed
# Each of its cases gives a whole image, which takes Oclgrind seconds.
FULL_FRAME := examples/camera_input.py

.PHONY: demo test tools lint types unit check fresh generated site format clean
.PHONY: prove prove-memory prove-compilers prove-arm64 prove-random prove-check

# Emit the example, and check it on NEON and OpenCL.
demo: $(VENV)/.installed
	@$(BIN)/acl-gen check add --type f32 --backend opencl --quick >/dev/null 2>&1 || .ci/install-tools opencl
	$(BIN)/acl-gen emit examples/bias_swish.py -o build/demo
	$(BIN)/acl-gen check examples/bias_swish.py --backend neon --backend opencl

# Everything that CI runs. Its parts are targets too. `check` comes before `unit`, which reuses its builds.
test: tools
	$(MAKE) --jobs=2 --output-sync=target types lint fresh site
	$(MAKE) check unit

tools:
	.ci/install-tools
	command -v qemu-aarch64-sme2 || .ci/install-qemu-sme2 build/tools || echo "SME2 code will run as SME"

lint: $(VENV)/.installed-dev build/links
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	PYTHONPATH=build/links $(BIN)/lint-imports

types: $(VENV)/.installed-dev build/links
	cd build/links && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --explicit-package-bases \
		-p acl_gen.dsl -p acl_gen.generator

unit: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto

check: $(VENV)/.installed
	$(BIN)/acl-gen check --backend numpy --backend qemu
	$(BIN)/acl-gen check --backend neon --backend opencl --quick
	$(BIN)/acl-gen check $(PRODUCTS) --backend qemu --cpu neoverse-n1 --quick
	$(BIN)/acl-gen check $(PRODUCTS) --backend qemu --cpu neoverse-v1 --quick
	$(BIN)/acl-gen check examples/*.py --backend numpy --backend neon --backend qemu --backend opencl
	$(BIN)/acl-gen check examples/vision/*.py --backend qemu --backend opencl --quick
	$(BIN)/acl-gen check $(filter-out $(FULL_FRAME),$(wildcard examples/*.py)) --backend oclgrind --quick
	$(BIN)/acl-gen check $(FULL_FRAME) --backend oclgrind --case plain,w=5

# The long runs behind docs/promises.md.
prove: prove-memory prove-compilers prove-arm64 prove-random prove-check

prove-memory: tools $(VENV)/.installed
	$(BIN)/acl-gen check --backend neon --quick --cflags=-fsanitize=address,undefined
	$(BIN)/acl-gen check --backend neon --case split,width=70 --cflags=-fsanitize=thread
	$(BIN)/acl-gen check --backend oclgrind --quick

prove-compilers: tools $(VENV)/.installed
	$(BIN)/python -m tests.compilers
	$(BIN)/python -m tests.accuracy

prove-arm64: tools $(VENV)/.installed
	.ci/arm64-python build/arm64
	build/arm64/python -m acl_gen.generator.cli check examples/*.py --backend neon --quick
	ACL_GEN_BACKENDS=neon build/arm64/python -m pytest tests/generator/runtime/test_life_cycle.py

prove-random: tools $(VENV)/.installed-dev
	$(BIN)/python -m tests.fuzz --count 10000 --compiler clang --flags=-O0
	$(BIN)/python -m tests.fuzz --first 10000 --count 3000 --batch 40 --flags=-O2
	$(BIN)/python -m tests.fuzz --first 20000 --count 1000 --batch 40 --flags=-O2 --cpu cortex-a7
	$(BIN)/python -m tests.fuzz --first 30000 --count 1000 --batch 40 --flags=-O2 --cpu apple-m4
	$(BIN)/python -m tests.fuzz --graphs --count 1000 --batch 25 --flags=-O2
	$(BIN)/python -m tests.mutation

prove-check: $(VENV)/.installed
	$(BIN)/python -m tests.strength

fresh: $(VENV)/.installed-dev
	$(BIN)/acl-gen emit acl-gen.toml -o generated --check
	$(BIN)/acl-gen emit acl-gen-dotprod.toml -o generated/dotprod --check

generated: $(VENV)/.installed
	$(BIN)/acl-gen emit acl-gen.toml -o generated
	$(BIN)/acl-gen emit acl-gen-dotprod.toml -o generated/dotprod

site: $(VENV)/.installed-dev build/links
	$(BIN)/mkdocs build

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

clean:
	rm -rf build

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "acl-gen needs Python 3.11 or later; name one with make PYTHON=..." >&2; exit 3; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $(VENV)/.installed $@

# mypy and import-linter cannot follow an editable install, so they read the packages through links.
build/links:
	mkdir -p $@/acl_gen
	ln -s ../../../dsl ../../../generator ../../../templates $@/acl_gen
