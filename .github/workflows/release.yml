# Builds both wheels and the binaries. For a tag, it puts them into a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A build needs the C library that it was made with, so these are the oldest runners.
          - {runner: ubuntu-22.04, platform: linux-x86_64}
          - {runner: ubuntu-22.04-arm, platform: linux-aarch64}
          - {runner: macos-15, platform: macos-aarch64}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes cmake libclang-dev
      - run: rustup update stable && rustup default stable
      - run: python -m pip install 'maturin>=1.8,<2'
      - name: Build Pairproof
        run: maturin build --release --out dist
      - name: Build the provider for GGUF files
        working-directory: providers/llama_cpp
        run: maturin build --release --out ../../dist
      - name: Try both wheels
        run: |
          python -m venv "$RUNNER_TEMP/trial"
          "$RUNNER_TEMP/trial/bin/pip" install --no-index dist/*.whl
          "$RUNNER_TEMP/trial/bin/python" -m pairproof providers llama_cpp
          "$RUNNER_TEMP/trial/bin/python" -c 'import pairproof; assert pairproof.compare("examples/base.csv", "examples/instruct.csv").verdict == "inconclusive"'
      - name: Pack the binaries
        run: |
          mkdir binaries
          cp LICENSE "$RUNNER_TEMP"/trial/bin/pairproof* binaries
          tar -czf "dist/pairproof-$PLATFORM.tar.gz" -C binaries .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - working-directory: dist
        run: |
          sha256sum -- *.whl *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes --verify-tag ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
