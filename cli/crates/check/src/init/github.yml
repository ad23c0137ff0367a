# Fails on a breaking change to an event, or on a schema file that is out of date.
#
# Set these repository variables (Settings > Secrets and variables > Actions > Variables):
#   OUTBOX_CONTRACTS_GIT  the git URL to install outbox-contracts from (required)
#   OUTBOX_CONTRACTS_REV  the commit to install (optional; pins the release and caches its build)
name: Event contracts

on:
  push:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  check:
    # Require the check "event contracts". A skipped job counts as passed, so a push has another name.
    name: ${{ github.event_name == 'push' && 'pushed event contracts' || 'event contracts' }}
    # A push to any other branch is checked through its pull request.
    if: github.event_name != 'push' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    env:
      SOURCE: ${{ vars.OUTBOX_CONTRACTS_GIT }}
      REVISION: ${{ vars.OUTBOX_CONTRACTS_REV }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The released contracts are read from git history.
          fetch-depth: 0

      - id: cache
        if: env.REVISION != ''
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/outbox-contracts
          key: outbox-contracts-${{ runner.os }}-${{ runner.arch }}-${{ env.REVISION }}

      - name: Install outbox-contracts
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          cargo install --locked --no-default-features \
            --git "${SOURCE:?set the variable OUTBOX_CONTRACTS_GIT}" \
            ${REVISION:+--rev "$REVISION"} outbox-contracts-cli

      - name: Check the contracts
        working-directory: PROJECT_FOLDER_HERE
        run: |
          outbox-contracts check --require-cross-reading --format markdown >>"$GITHUB_STEP_SUMMARY" ||
            [ $? -eq 1 ]
          outbox-contracts check --require-cross-reading --format github
