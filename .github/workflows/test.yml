# Every push is linted, and tested on Linux and macOS. `.ci/run` has the checks against outside tools.
name: test

on: [push, pull_request]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal -c clippy -c rustfmt && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --locked --workspace
      - name: Judge, confine, snapshot and undo, by doctor's self-test
        run: tests/release/try target/debug/assize
      - if: ${{ !cancelled() }}
        run: cargo test --locked --workspace --no-fail-fast
      - if: ${{ !cancelled() }}
        run: cargo fmt --all --check && cargo clippy --locked --workspace --all-targets -- -D warnings
