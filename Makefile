# Every target sets up what it needs in .venv, given Rust and Python.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
UV := $(BIN)/uv
# Test groups beyond the basic one, as in `make test GROUPS='tensorflow ray'`.
GROUPS ?=
FUZZ_SECONDS ?= 600
# Tests and examples share one set of features, since each other set builds Polars again.
CARGO_FLAGS := --locked --features async,datafusion,ndarray,polars,serde_arrow
PYTHON_EXAMPLES := $(filter-out examples/%_loader.py,$(wildcard examples/*.py))
# These tests lean on Polars' API and its query planner, which differ between its versions.
POLARS_TESTS := changing convert dataset defaults expressions foreign_types formats looking numpy_batches partitions polars queries releases schema shuffle sources training write_inputs write_numpy write_tfrecord
FEATURES := full parquet object-store cli async python polars plugin datafusion serde_arrow ndarray

.PHONY: demo test old-readers test-old-readers test-oldest-polars test-newest-polars test-frameworks test-arm examples docs lint lint-features options format bench fuzz package develop

demo: develop
	$(BIN)/shardframe inspect examples/data/clicks@2
	$(BIN)/python examples/clicks.py

test: develop
	$(UV) pip install --quiet --python .venv --group test $(GROUPS:%=--group %)
	cargo test $(CARGO_FLAGS)
	cargo test --locked --no-default-features --test light
	$(PYTEST)

# With these in place, `make test` also opens our Parquet and IPC files in them.
old-readers: $(UV)
	$(UV) pip install --quiet --python .venv --target .venv-old-readers 'polars==1.30.0' 'pyarrow==17.*' 'pandas==2.2.*' 'duckdb==1.1.*' pytz

test-old-readers: develop old-readers
	$(PYTEST) python/tests/test_other_readers.py

test-oldest-polars: develop
	$(UV) pip install --quiet --upgrade --python .venv --target .venv-oldest-polars 'polars==1.44.*'
	PYTHONPATH=$(CURDIR)/.venv-oldest-polars $(PYTEST) $(POLARS_TESTS:%=python/tests/test_%.py)

test-newest-polars: develop
	$(UV) pip install --quiet --python .venv --group test
	$(UV) pip install --quiet --upgrade --prerelease allow --python .venv --target .venv-newest-polars polars
	PYTHONPATH=$(CURDIR)/.venv-newest-polars $(PYTEST) $(POLARS_TESTS:%=python/tests/test_%.py) python/tests/test_next_polars.py

# Needs micromamba. It also runs the examples of PyTorch and Grain. PyTorch needs conda-forge's C++ library to be found first.
test-frameworks: develop
	test -x .venv-frameworks/bin/python || micromamba create --quiet --yes --prefix $(CURDIR)/.venv-frameworks --channel conda-forge python=3.12 pytorch-cpu
	$(UV) pip install --quiet --python .venv-frameworks/bin/python --group frameworks
	LD_LIBRARY_PATH=$(CURDIR)/.venv-frameworks/lib PYTHONPATH=$(CURDIR)/python .venv-frameworks/bin/python -m pytest python/tests/test_frameworks.py

# Needs Debian's gcc-aarch64-linux-gnu and qemu-user, and `rustup target add aarch64-unknown-linux-gnu`.
test-arm:
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu' \
		cargo test --locked --no-default-features --features full --target aarch64-unknown-linux-gnu --lib -- base::wire numpy:: records::

examples: develop
	$(UV) pip install --quiet --python .venv --group test $(GROUPS:%=--group %)
	set -e; for example in examples/*.rs; do cargo run $(CARGO_FLAGS) --example $$(basename $$example .rs); done
	set -e; for example in $(PYTHON_EXAMPLES); do $(BIN)/python $$example; done

docs: develop
	$(UV) pip install --quiet --python .venv --group docs
	$(BIN)/mkdocs build

# With the examples, rustdoc finds the dependencies as clippy has checked them.
lint: develop
	$(UV) pip install --quiet --python .venv --group lint
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/targets/*.rs benchmarks/rust/src/main.rs benchmarks/slow_cores.rs
	cargo clippy --locked --all-targets --all-features -- --deny warnings
	RUSTDOCFLAGS='--deny warnings' cargo doc --locked --no-deps --all-features --lib --examples
	cargo clippy --locked --no-default-features -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python scripts/generate.py --check

# Each feature checks most dependencies anew, which is too slow for every change.
lint-features:
	set -e; for feature in $(FEATURES); do cargo clippy --locked --no-default-features --features $$feature -- --deny warnings; done

# Writes Python's signatures and the page of options, after an option or scripts/functions.py has changed.
options: develop
	$(UV) pip install --quiet --python .venv --group lint
	$(BIN)/python scripts/generate.py

format: $(UV)
	$(UV) pip install --quiet --python .venv --group lint
	cargo fmt
	$(BIN)/ruff format

# The last step needs SeaweedFS's `weed` on the PATH.
bench:
	$(PYTHON) benchmarks/run.py
	$(PYTHON) benchmarks/run.py ray --scale 0.02 --no-install
	benchmarks/.work/env-ours/bin/python benchmarks/scaling.py benchmarks/.work/scale-1/tabular
	benchmarks/.work/env-ours/bin/python benchmarks/queries.py benchmarks/.work/scale-1
	benchmarks/.work/env-ours/bin/python benchmarks/training.py benchmarks/.work/scale-1
	benchmarks/.work/env-ours/bin/python benchmarks/changing.py benchmarks/.work/scale-1
	benchmarks/.work/env-ours/bin/python benchmarks/cold.py benchmarks/.work/scale-1
	benchmarks/.work/env-ours/bin/python benchmarks/cores.py benchmarks/.work/scale-1
	cargo bench --locked --features polars --bench projection -- benchmarks/.work/scale-1/tabular
	benchmarks/.work/env-ours/bin/python benchmarks/stores.py

# Needs `cargo install --locked cargo-fuzz`. The parsers are safe Rust, so they run on stable without a sanitizer.
fuzz: $(UV)
	$(UV) pip install --quiet --python .venv --group test --group tensorflow
	$(BIN)/python fuzz/seeds.py
	set -e; for target in $$(cargo fuzz list); do \
		cargo fuzz run --sanitizer none --debug-assertions --codegen-units 16 $$target -- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256 -max_len=4096; done

# Each of these is an optimized build, which takes several minutes. Those of Python share what CARGO_TARGET_DIR holds.
package: $(UV)
	rm -rf dist target/package
	cargo package --locked --no-verify
	$(BIN)/maturin sdist --out dist
	$(BIN)/maturin build --release --locked --out dist
	CARGO_TARGET_DIR=$(CURDIR)/target $(BIN)/python scripts/try_package.py target/package/*.crate dist/* git+file://$(CURDIR)

# A debug build: quick to make, slow to run, and with extra checks on every array.
develop: $(UV)
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/maturin develop --locked --uv

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv maturin
