# These run the outbox-contracts on PATH, since pre-commit cannot build a Cargo workspace.
# They always run, because a deleted file can break a contract and matches no file filter.
# Without `stages` they would also run after a checkout and on each commit message.
- id: outbox-contracts-check
  name: check event contracts
  description: Fails on a breaking change to an event, or on a schema file that is out of date.
  entry: outbox-contracts check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: outbox-contracts-generate
  name: generate event contracts
  description: Brings the schema files up to date with the code.
  entry: outbox-contracts generate
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: 3.2.0
