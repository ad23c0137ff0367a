# Fails on a breaking change to an event, or on a schema file that is out of date.
#
# Set these CI/CD variables (Settings > CI/CD > Variables):
#   OUTBOX_CONTRACTS_GIT  the git URL to install outbox-contracts from (required)
#   OUTBOX_CONTRACTS_REV  the commit to install (optional; pins the release)
#
# If merges wait for merge request pipelines, give this job the `rules` of the jobs that run in them.
event-contracts:
  stage: test
  image: rust:latest
  variables:
    # The released contracts are read from git history.
    GIT_DEPTH: "0"
    PROJECT_FOLDER: PROJECT_FOLDER_HERE
  cache:
    key: outbox-contracts
    paths:
      - .outbox-contracts/
  script:
    - |
      cargo install --locked --no-default-features --root "$CI_PROJECT_DIR/.outbox-contracts" \
        --git "${OUTBOX_CONTRACTS_GIT:?set the variable OUTBOX_CONTRACTS_GIT}" \
        ${OUTBOX_CONTRACTS_REV:+--rev "$OUTBOX_CONTRACTS_REV"} outbox-contracts-cli
      export PATH="$CI_PROJECT_DIR/.outbox-contracts/bin:$PATH"
    - |
      cd "$PROJECT_FOLDER"
      outbox-contracts check --require-cross-reading --format gitlab \
        >"$CI_PROJECT_DIR/event-contracts.json" || [ $? -eq 1 ]
      outbox-contracts check --require-cross-reading
  artifacts:
    when: always
    reports:
      codequality: event-contracts.json
