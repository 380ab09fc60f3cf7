# Drafts a release for a tag such as v0.1.0. It passes actionlint, and has never been run.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes buildah jq libc6-dev
          rustup default "$(awk -F '"' '/^rust-version/ { print $2 }' Cargo.toml)"
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - name: Build
        env:
          BUILDAH_ISOLATION: chroot
        run: hack/release "$RUNNER_TEMP/release"
      - name: Install it and run it
        run: hack/test-release "$RUNNER_TEMP/release"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: ${{ runner.temp }}/release/crd-bootstrap-*
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: ${{ runner.temp }}/release
          merge-multiple: true
      - name: Install Rust
        run: rustup default "$(awk -F '"' '/^rust-version/ { print $2 }' xtask/Cargo.toml)"
      - name: Write the checksums and the krew manifest
        env:
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
        run: hack/release --index "$RUNNER_TEMP/release"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes "$RUNNER_TEMP"/release/*
