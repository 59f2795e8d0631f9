name: Test and build

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test-and-build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      # Hosted Macs claim a GPU that has no memory to give, or runs out of it during a run.
      CTN_NO_GPU: "1"
      OMP_NUM_THREADS: "1"
      PIP_NO_CACHE_DIR: "1"
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for torch's CUDA build
        if: runner.os == 'Linux'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: python packaging/launch.py test
      - run: python packaging/launch.py lint
        if: runner.os == 'Linux'
      - run: python packaging/launch.py wheel
      - run: python packaging/launch.py bundle
      - name: Pack the bundle, keeping its links and permissions
        run: cd dist && tar -czf bundle.tar.gz --exclude='*.tar.gz' --exclude='*.whl' -- *
      - uses: actions/upload-artifact@v4
        with:
          name: ctn-workbench-${{ runner.os }}
          path: |
            dist/bundle.tar.gz
            dist/*.whl
          compression-level: 0
      - name: Test with the lowest versions that pyproject.toml allows
        if: runner.os == 'Linux'
        run: |
          .venv/bin/python packaging/dependencies.py --lowest > "$RUNNER_TEMP/lowest.txt"
          .venv/bin/python -m pip install -r "$RUNNER_TEMP/lowest.txt"
          .venv/bin/python -m pytest
