# Runs the action on the example scores, whose verdict is inconclusive.
name: Action

on:
  pull_request:
    paths: [action.yml, action/**]
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: write

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup update stable
      - id: pairproof
        uses: ./
        with:
          baseline: examples/base.csv
          subject: examples/instruct.csv
          arguments: --metric token_f1
          fail-on: regression
      - run: test "$VERDICT" = inconclusive
        env:
          VERDICT: ${{ steps.pairproof.outputs.verdict }}
