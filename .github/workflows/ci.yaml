name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      every-case:
        description: Run every fault case, not a third
        type: boolean

permissions:
  contents: read

jobs:
  check:
    # The real cluster needs sudo, apt-get, and the right to make namespaces, which a plain container lacks.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # The oldest supported version: rust-version in Cargo.toml.
      RUSTUP_TOOLCHAIN: "1.95"
      NODEMAINT_EVERY_CASE: ${{ inputs.every-case && '1' || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The number of commits chooses the third of the fault cases.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy
      - run: .ci/run
