-- name: keep_resends_out
SELECT pg_advisory_xact_lock(hashtextextended({audit:literal}, 0));

-- name: look
SELECT {columns} FROM {table} AS event WHERE {condition} ORDER BY id;

-- name: delete
-- It waits for a row that is being moved, which the next table's statement then sees.
WITH gone AS (DELETE FROM {table} AS event WHERE {condition} RETURNING {columns}),
audited AS (
    INSERT INTO {audit} (actor, action, reason, event_id, aggregatetype, aggregateid, type)
    SELECT {actor}, {action}, {reason}, coalesce(id, {no_event}), {selected_aggregate}, {selected_key}, type
    FROM gone ORDER BY id)
SELECT * FROM gone ORDER BY id;

-- name: outbox_columns
event.{id} AS id, event.{type}::text AS type, {state} AS state, event.{payload}::text AS payload;

-- name: in_outbox
event.{aggregatetype}::text = {aggregate} AND event.{aggregateid}::text = {key};

-- name: event_columns
id, type, {state:literal} AS state, coalesce(raw_payload, payload::text) AS payload;

-- name: captured_columns
NULL::uuid AS id, format('row %s of %s', number, source) AS type,
CASE state WHEN 'discarded' THEN state ELSE 'unsent' END AS state;

-- name: in_captured
key = left({key}, 255) AND (aggregate = {aggregate} OR {takes_unknown} AND coalesce(aggregate, '') = '');

-- name: doubtful_captured
SELECT format('row %s of %s', number, source) FROM {table}
WHERE key = left({key}, 255) AND coalesce(aggregate, '') = '' AND NOT {takes_unknown} AND columns <> '{}'
ORDER BY number;

-- name: unmarked
SELECT {unmarked_columns} FROM {table} WHERE {in_captured} AND state = 'unmarked' AND columns <> '{}';

-- name: empty_unmarked
-- The row stays, since it is the only sign that the captured table has one that still looks pending.
UPDATE {table} SET columns = '{}',
    reason = 'erased: mark or delete the pending rows of this key yourself, then run `capture discard`'
WHERE {in_captured} AND state = 'unmarked' AND columns <> '{}' RETURNING {unmarked_columns};

-- name: unmarked_columns
NULL::uuid AS id, format('row %s of %s', number, source) AS type, 'copy' AS state;

-- name: lock_key
-- Even with no row to lock, no relay may hold an event of the key until this commits.
INSERT INTO {table} (aggregatetype, aggregateid) VALUES ({selected_aggregate}, {selected_key})
ON CONFLICT (aggregateid, aggregatetype) DO UPDATE SET attempts = 0 WHERE false;

-- name: unblock
DELETE FROM {table} WHERE {in_aggregate};

-- name: copies
SELECT event_id AS id, type, 'copy' AS state FROM {table} WHERE {in_aggregate} AND {has_copies};

-- name: empty_copies
UPDATE {table} SET {emptied} WHERE {in_aggregate} AND {has_copies}
RETURNING event_id AS id, type, 'copy' AS state;

-- name: record_key
-- The fact itself, even if nothing was found.
INSERT INTO {audit} (actor, action, reason, event_id, aggregatetype, aggregateid, type)
VALUES ({actor}, {action}, {reason}, {no_event}, {selected_aggregate}, {selected_key}, '');
