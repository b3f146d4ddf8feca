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
  tox:
    name: ${{ matrix.environments }}, Python ${{ matrix.python }}, ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04]
        python: ["3.11", "3.12", "3.13", "3.14"]
        # `cuda` needs a GPU, which hosted runners lack.
        environments: [opencl, intel, host, nvrtc nvrtc12]
        include:
          - { runner: ubuntu-24.04, python: "3.11", environments: lint types tests docs }
          - { runner: ubuntu-24.04, python: "3.11", environments: uncompiled lowest }
          - { runner: ubuntu-24.04, python: "3.12", environments: buffers pyopencl-api oclgrind }
          - { runner: ubuntu-24.04, python: "3.13", environments: packaging slow }
          - { runner: ubuntu-24.04, python: "3.13", environments: checked }
          - { runner: ubuntu-24.04-arm, python: "3.13", environments: tests docs }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: .ci/run ${{ matrix.environments }}

  # The host backend does not run on these, so most tests would have no device.
  other-systems:
    name: ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025]
    env:
      PYTHONSAFEPATH: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: python -m pip install ".[cuda]" --group test
      - run: hetero devices
      - run: pytest tests/base/test_other_systems.py tests/opencl_c/test_internals.py
      - if: runner.os == 'Windows'
        run: pytest tests/opencl_c/test_nvrtc.py
      # A report only, until a driver of Apple's is known to pass.
      - if: runner.os == 'macOS'
        continue-on-error: true
        run: hetero conformance opencl

  musl:
    name: Alpine, with no compiler
    runs-on: ubuntu-24.04
    container: python:3.14-alpine
    timeout-minutes: 15
    env:
      PYTHONSAFEPATH: "1"
    steps:
      - uses: actions/checkout@v4
      - run: python -m pip install ".[conformance]" pytest-timeout
      - run: hetero devices
      - run: pytest tests/base/test_other_systems.py tests/opencl_c/test_internals.py
