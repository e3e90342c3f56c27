# Copy to .github/workflows/performance.yml, and set the two commands. See docs/ci.md.
name: Performance

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: sudo apt-get update && sudo apt-get install -y libbenchmark-dev
      - uses: OWNER/flopwise@COMMIT # Your copy of flopwise's repository.
        with:
          build: cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
          bench: build/benchmarks
