name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  ci:
    runs-on: ubuntu-latest
    # As root on Debian, .ci/run installs the programs without which some tests would skip.
    container: {image: "python:3.11-bookworm", options: --shm-size 4g}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
