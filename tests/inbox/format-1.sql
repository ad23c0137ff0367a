-- An inbox in format 1, with rows. Every later release must open it, so never edit this file.
CREATE TABLE inbox (
    consumer_id  text NOT NULL,
    event_id     uuid NOT NULL,
    processed_at timestamptz NOT NULL DEFAULT now(),
    outcome      text NOT NULL DEFAULT 'applied',
    PRIMARY KEY (consumer_id, event_id)
);
CREATE INDEX inbox_processed_idx ON inbox (processed_at);

CREATE TABLE inbox_parked (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    consumer_id  text NOT NULL,
    event_id     uuid,
    reason       text NOT NULL,
    detail       text NOT NULL,
    topic        text,
    origin       text,
    key          bytea,
    payload      bytea NOT NULL,
    aggregate    text,
    aggregate_id text,
    sequence     bigint,
    parked_at    timestamptz NOT NULL DEFAULT now(),
    UNIQUE (consumer_id, event_id)
);
CREATE UNIQUE INDEX inbox_parked_anon_idx
    ON inbox_parked (consumer_id, origin, sha256(payload)) WHERE event_id IS NULL;
CREATE INDEX inbox_parked_wait_idx
    ON inbox_parked (consumer_id, aggregate, aggregate_id, sequence) WHERE reason = 'waiting';

CREATE TABLE inbox_positions (
    consumer_id  text NOT NULL,
    aggregate    text NOT NULL,
    aggregate_id text NOT NULL,
    reached      bigint,
    last_delta   bigint,
    snapshots    jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (consumer_id, aggregate, aggregate_id)
);

CREATE TABLE inbox_format (version integer PRIMARY KEY);
INSERT INTO inbox_format VALUES (1) ON CONFLICT DO NOTHING;

INSERT INTO inbox (consumer_id, event_id) VALUES ('bank', '00000000-0000-0000-0000-000000000001');
INSERT INTO inbox_positions VALUES ('bank', 'account', 'a', 1, 1, '{"Renamed": 7}');
INSERT INTO inbox_parked (consumer_id, event_id, reason, detail, payload, aggregate, aggregate_id, sequence)
VALUES ('bank', '00000000-0000-0000-0000-000000000003', 'waiting', 'waits for number 2',
        '{"type": "Deposited", "version": 1, "account": "a", "entry": 3}', 'account', 'a', 3),
       ('bank', NULL, 'missing-id', 'no id', '\x00ff', NULL, NULL, NULL),
       ('bank', '00000000-0000-0000-0000-000000000004', 'from-another-program', '', '', NULL, NULL, NULL);
