# Runs the tests on each platform. Those that need TensorFlow, Ray or a store run in .ci/run.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup default 1.95
      - run: cargo test --locked --features async,polars
      # The Makefile names the folders of a Unix environment, so these steps stand for it.
      - name: Build the Python package
        run: |
          python -m pip install uv
          uv venv --python python
          uv pip install maturin --group test
          uv run --no-project maturin develop --locked --uv
      - run: uv run --no-project pytest --numprocesses auto --dist loadfile
