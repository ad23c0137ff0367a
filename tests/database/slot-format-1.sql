-- A slot record in format 1, with rows on both sides of it. Every later release must open it, so
-- never edit this file. The slot itself must be created after it, in a transaction of its own.
CREATE TABLE outbox (
    id uuid PRIMARY KEY,
    aggregatetype varchar(255) NOT NULL,
    aggregateid varchar(255) NOT NULL,
    type varchar(255) NOT NULL,
    payload jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE PUBLICATION dbz_outbox FOR TABLE outbox
    WITH (publish = 'insert', publish_via_partition_root = true);
CREATE TABLE outbox_slot (
    slot text PRIMARY KEY,
    publication_state text NOT NULL,
    covers_after timestamptz NOT NULL,
    format integer NOT NULL
);

INSERT INTO outbox VALUES
    ('00000000-0000-0000-0000-000000000001', 'order', 'a', 'Placed', '{}', '2020-01-01'),
    ('00000000-0000-0000-0000-000000000002', 'order', 'a', 'Placed', '{}', '2020-01-03');
INSERT INTO outbox_slot
SELECT 'outbox_' || current_database(), concat_ws('/', p.oid, p.xmin, r.prrelid, r.oid, '00000001'), '2020-01-02', 1
FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid;
