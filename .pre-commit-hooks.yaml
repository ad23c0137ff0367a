# These run the outbox-contracts on PATH, since pre-commit cannot build a Cargo workspace.
# They always run, because a deleted file can break a contract and matches no file filter.
- id: outbox-contracts-check
  name: check event contracts
  description: Fails on a breaking change to an event, or on a schema file that is out of date.
  entry: outbox-contracts check
  language: system
  pass_filenames: false
  always_run: true

- id: outbox-contracts-generate
  name: generate event contracts
  description: Brings the schema files up to date with the code.
  entry: outbox-contracts generate
  language: system
  pass_filenames: false
  always_run: true
