-- Effects in format 1, one in each state. Every later release must open them, so never edit this file.
CREATE TABLE remote_effect (
    key text PRIMARY KEY,
    name text NOT NULL,
    request json NOT NULL,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'unknown', 'done', 'refused')),
    detail text NOT NULL DEFAULT '',
    attempts bigint NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    format smallint NOT NULL DEFAULT 1
);
CREATE INDEX remote_effect_due ON remote_effect (name, due_at) WHERE state IN ('pending', 'unknown');

INSERT INTO remote_effect (key, name, request, state, detail, attempts, due_at, format)
VALUES ('pay:1', 'pay', '1.5', 'pending', '', 0, '2020-01-01', 1),
       ('pay:2', 'pay', '2.5', 'unknown', 'timed out', 1, '2020-01-02', 1),
       ('pay:3', 'pay', '3.5', 'done', 'receipt 7', 1, '2020-01-03', 1),
       ('pay:4', 'pay', '4.5', 'refused', 'account closed', 2, '2020-01-04', 1);
