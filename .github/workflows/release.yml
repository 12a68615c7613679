# A tag such as v0.1.0 makes a draft release, with a binary, a wheel and an npm package for each
# platform. Nothing goes to PyPI or npm.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: The tag names this version
        run: test "v$(cargo pkgid --package assize | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo test --locked --workspace
      - uses: EmbarkStudios/cargo-deny-action@v2

  build:
    needs: check
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: tests/release/archive ${{ matrix.target }}
      - name: The npm package that picks a platform is kept from one build
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm target/archives/assize-[0-9]*.tgz
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: |
            target/archives/*.tar.gz
            target/archives/*.tgz
            target/archives/*.whl

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with: { merge-multiple: true }
      - run: sha256sum ./assize-* > SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with: { subject-checksums: SHA256SUMS }
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag ./assize-* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
