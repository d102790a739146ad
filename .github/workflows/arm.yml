# The tests and the race on GitHub's Arm runners. This workflow has been checked with actionlint, and has never run.
name: Arm

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends llvm-19 redis-server
      # Where CI is set, a test that lacks its browser or another CPU's emulator fails. Those are for .ci/run.
      - run: env -u CI make test

  race:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install '.[bench]'
      - name: Race
        shell: bash # with pipefail, so that a wrong result fails the job
        run: gemmtune race --output race.json | tee race.txt
      - if: ${{ !cancelled() }}
        run: sed 's/^/    /' race.txt >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: race
          path: race.json
