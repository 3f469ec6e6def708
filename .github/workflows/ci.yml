name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          # `make compat` needs the oldest. The last one listed is the default.
          python-version: |
            3.10
            3.11
          cache: pip
      - run: .ci/run

  # The tests that `make test-windows` runs under Wine.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        run: >-
          python -m pip install ".[tflite,onnx,heic]"
          hypothesis opencv-python-headless pytest pytest-xdist
      - name: Run the installed demo
        working-directory: ${{ runner.temp }}
        run: object-detection demo --model_dir "demo é"
      - name: Test
        run: >-
          python -m pytest -m "slow or not slow"
          tests/base tests/config tests/data
          tests/engine/test_durability.py tests/engine/test_run_folder.py tests/slow/test_journey.py
