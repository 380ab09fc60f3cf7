# Runs the tests on each supported release of Kubernetes, from the official downloads.
name: kubernetes

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        minor: ["1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", "1.37"]
    steps:
      - uses: actions/checkout@v5
      - name: Install the oldest Rust that is supported
        run: rustup default "$(awk -F '"' '/^rust-version/ { print $2 }' Cargo.toml)"
      # Without it, hack/control-plane takes the official downloads.
      - name: Remove conda
        run: sudo rm -f /usr/bin/conda
      - name: Test on the latest patch
        env:
          MINOR: ${{ matrix.minor }}
        run: |
          latest=$(curl --fail --silent --show-error --location "https://dl.k8s.io/release/stable-$MINOR.txt")
          KUBERNETES_VERSION=${latest#v} hack/test
