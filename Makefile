# Every target sets up what it needs in a local virtual environment. docs/development.md describes them.

PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.13
FUZZ_SECONDS ?= 600
CAMPAIGN_DRAWS ?= 3000
BIN := $(CURDIR)/.venv/bin
# Two test processes with two threads each would spin against each other.
PYTEST := env OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
PYTEST_OPTIONS := -m pytest -q -n auto --dist worksteal
CROSS_CHECKS := tests/contract/test_protocols.py tests/layouts tests/solvers/test_scaling.py
KERNEL_TESTS := tests/contract/test_protocols.py tests/layouts tests/solvers/test_scaling.py tests/language tests/text tests/io tests/nltk tests/models/crf tests/species/test_layout.py tests/models/classifier/test_selection.py
PARSERS := events megam tadm otsoft idx zhang-le conllu columns tagged crfsuite lambdas
BENCHMARKS := classifiers everyday classic priors lasso threads raking publishing ranking selection nltk_classifier reading frames language_model language_features text crf species cluster calls leaks huge

.PHONY: demo test lint docs bench fuzz campaign cliffs wheel sanitize races clang no-openmp old-cpu oldest newest

demo: .venv/.built
	$(BIN)/maxent-fast demo

test: .venv/.built .venv/.group-test
	$(PYTEST) $(BIN)/python $(PYTEST_OPTIONS)

lint: export PATH := $(BIN):$(PATH)
lint: .venv/.built .venv/.group-lint
	ruff check .
	ruff format --check .
	cython-lint $(shell find src -name '*.pyx' -o -name '*.px[id]')
	mypy
	stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases --ignore-missing-stub \
		$(patsubst src/modules/%.pyx,maxent_fast.kernels.%,$(filter-out %avx2_32.pyx %avx2_64.pyx,$(wildcard src/modules/*.pyx)))
	lint-imports

docs: .venv/.built .venv/.group-docs
	$(BIN)/sphinx-build -q --fail-on-warning --fresh-env docs build/site

bench: .venv/.built .venv/.group-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m bench.$$name || exit; done
	$(BIN)/python -m pytest -q bench

fuzz: .venv/.built .venv/.group-test
	for target in read train load $(addprefix read-,$(PARSERS)); do $(BIN)/python -m tests.fuzz $$target --seconds $(FUZZ_SECONDS) || exit; done

campaign: .venv/.built .venv/.group-test
	$(PYTEST) $(BIN)/python -m tests.campaign --draws $(CAMPAIGN_DRAWS)

cliffs: .venv/.built .venv/.group-bench
	for model in fit cv selector; do $(BIN)/python -m bench.cliffs --model $$model || exit; done

.venv/.made:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'
	touch $@

.venv/.group-%: pyproject.toml .venv/.made
	$(BIN)/pip install -q --group $*
	touch $@

.venv/.built: setup.py $(shell find src -type f) .venv/.group-build
	$(BIN)/pip install -q --no-build-isolation -e .
	touch $@

# --- The wheel, built from the sdist and tried in a clean environment, away from the checkout ---

wheelhouse/.repaired: export PATH := $(BIN):$(PATH)
wheelhouse/.repaired: setup.py $(shell find src maxent_fast -name '*.p[yx]*' -not -name '*.pyc' -o -name '*.h') .venv/.group-wheel
	rm -rf dist wheelhouse
	python -m build --quiet
	auditwheel repair --wheel-dir wheelhouse dist/*.whl
	touch $@

# $(call try_wheel,python,requirements,emulator,tests). Under an emulator the demo would take minutes.
define try_wheel
	set -e; trial=$$(mktemp -d); trap 'rm -rf "$$trial"' EXIT; \
	$(1) -m venv "$$trial/env"; \
	$(BIN)/pip --python "$$trial/env" install -q wheelhouse/*.whl $(2); \
	cp -R tests bench docs README.md CHANGELOG.md LICENSE pyproject.toml "$$trial"; cd "$$trial"; \
	$(3) env/bin/python -c 'import maxent_fast; maxent_fast.show_config()'; \
	$(if $(3),,env/bin/python -m maxent_fast demo;) \
	$(PYTEST) $(3) env/bin/python $(4)
endef

wheel: wheelhouse/.repaired
	$(call try_wheel,$(PYTHON),pytest pytest-xdist,,$(PYTEST_OPTIONS) $(CROSS_CHECKS))

old-cpu: wheelhouse/.repaired
	$(call try_wheel,$(PYTHON),pytest,qemu-x86_64 -cpu Nehalem,-m pytest -q tests/layouts/test_classes.py -k expectations)

LOWEST = $(shell sed -n '/^dependencies/,/^\[project.scripts/p' pyproject.toml | grep -o '"[^"]*>=[^"]*"' | sed 's/>=\(.*\)"/==\1.*"/')

# Newer releases of pyarrow need NumPy 2, but do not tell pip so.
oldest: wheelhouse/.repaired
	$(call try_wheel,$(OLDEST_PYTHON),--group test $(LOWEST) 'pyarrow<22',,$(PYTEST_OPTIONS))

newest: wheelhouse/.repaired
	$(call try_wheel,$(NEWEST_PYTHON),--group test,,$(PYTEST_OPTIONS))

# --- Other builds of the kernels, each in a folder of its own ---

# $(call try_build,settings of the build,settings of the run,tests)
define try_build
	$(1) $(BIN)/python setup.py -q build --build-base build/$@ --build-lib build/$@/tree
	cp -R tests bench pyproject.toml build/$@/tree
	cd build/$@/tree && $(PYTEST) $(2) $(BIN)/python $(PYTEST_OPTIONS) $(3)
endef

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# Python itself is not instrumented, so the runtime is preloaded, and its leaks at exit are not ours.
SANITIZED := LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

sanitize: .venv/.built .venv/.group-test
	$(call try_build,MAXENT_CHECKED=1 CC=gcc CFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)",$(SANITIZED),--capture=sys $(KERNEL_TESTS))

# GCC's OpenMP runtime hides its barriers from ThreadSanitizer. LLVM's stands in, and reports them through Archer.
LLVM_LIBRARIES = $$(clang -print-resource-dir)/../..
RACES_WATCHED = LD_PRELOAD="$$(gcc -print-file-name=libtsan.so) $(LLVM_LIBRARIES)/libomp.so" \
	OMP_TOOL_LIBRARIES="$(LLVM_LIBRARIES)/libarcher.so" TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1

races: .venv/.built .venv/.group-test
	$(call try_build,CC=gcc CFLAGS="-fsanitize=thread -g1" LDFLAGS=-fsanitize=thread,$(RACES_WATCHED),--capture=sys $(KERNEL_TESTS))

clang: .venv/.built .venv/.group-test
	$(call try_build,CC=clang LDSHARED="clang -shared",,$(KERNEL_TESTS))

no-openmp: .venv/.built .venv/.group-test
	$(call try_build,MAXENT_OPENMP=0,,$(KERNEL_TESTS))
