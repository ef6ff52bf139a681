name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The upgrade test builds an earlier release.
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup toolchain install 1.100 --component clippy,rustfmt && rustup default 1.100
      - name: Remove the runner's MySQL, which conflicts with MariaDB
        run: sudo apt-get purge -qq 'mysql-server*' 'mysql-client*' && sudo rm -rf /var/lib/mysql
      - run: .ci/run
