-- name: begin
-- With stale statistics the planner would read the whole table for every batch.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL jit = off; SET LOCAL row_security = off;
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;

-- name: count_old
SELECT count(*) FROM {table} WHERE {time} < $1;

-- name: delete_old
-- A batch takes the cut-off, where to start and its size. Each starts where the last one ended,
-- to skip the index's dead entries.
WITH deleted AS (
    DELETE FROM {table} WHERE {time} < $1 AND ctid = ANY (ARRAY(
        SELECT ctid FROM {table} WHERE {time} < $1 AND {time} >= $2::timestamptz
        ORDER BY {time} LIMIT $3))
    RETURNING {time})
SELECT count(*) AS deleted, 0::bigint AS kept, max({time})::text AS last FROM deleted;

-- name: count_copies
SELECT count(*) FROM {table} WHERE at < $1 AND {has_copies};

-- name: empty_copies
-- Walks the primary key once.
WITH emptied AS (
    UPDATE {table} SET {emptied} WHERE id = ANY (ARRAY(
        SELECT id FROM {table} WHERE id > $2::bigint AND at < $1 AND {has_copies} ORDER BY id LIMIT $3))
    RETURNING id)
SELECT count(*) AS deleted, 0::bigint AS kept, max(id)::text AS last FROM emptied;

-- name: forget_positions
-- Walks the primary key once: an index on the time would make every update of a position dearer.
-- The consumer keeps a bit for each key, so that its next number does not wait for number 1.
WITH batch AS MATERIALIZED (
    SELECT consumer_id, aggregate, aggregate_id, ctid FROM {positions}
    WHERE (consumer_id, aggregate, aggregate_id) > (($2::text[])[1], ($2::text[])[2], ($2::text[])[3])
    ORDER BY 1, 2, 3 LIMIT $3),
deleted AS (
    DELETE FROM {positions} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM {positions} AS old WHERE ctid = ANY (ARRAY(SELECT ctid FROM batch)) AND updated_at < $1
            AND (SELECT id FROM {parked} WHERE consumer_id = old.consumer_id AND aggregate_id = old.aggregate_id
                 AND reason <> 'out-of-sequence' ORDER BY aggregate, num_nulls(sequence), id LIMIT 1) IS NULL
            AND NOT EXISTS (SELECT FROM {parked} WHERE consumer_id = old.consumer_id
                            AND aggregate_id = old.aggregate_id AND reason = 'out-of-sequence' OFFSET 0)
        FOR UPDATE SKIP LOCKED))
    RETURNING consumer_id, aggregate_id, reached IS NOT NULL OR passed IS NOT NULL AS has_counted),
forgotten AS MATERIALIZED (
    SELECT {forget}(consumer_id, array_agg(aggregate_id)) FROM deleted WHERE has_counted GROUP BY consumer_id)
SELECT (SELECT count(*) FROM deleted) AS deleted, 0 * (SELECT count(*) FROM forgotten) AS kept,
       (SELECT ARRAY[consumer_id, aggregate, aggregate_id] FROM batch
        ORDER BY consumer_id DESC, aggregate DESC, aggregate_id DESC LIMIT 1)::text AS last;

-- name: delete_confirmed
-- Walks the primary key once, so it needs no index that would slow down enqueue.
WITH batch AS MATERIALIZED (
    SELECT {id} AS id, ctid, {time} < $1 AS is_old, {covered} AND {confirmed} AS is_delivered
    FROM {outbox} AS event WHERE {id} >= $2::uuid ORDER BY 1 LIMIT $3),
chosen AS (SELECT id, ctid FROM batch WHERE is_old AND is_delivered),
deleted AS ({delete})
SELECT (SELECT count(*) FROM deleted) AS deleted,
       (SELECT count(*) FROM batch WHERE is_old AND NOT is_delivered) AS kept,
       (SELECT id FROM batch ORDER BY id DESC LIMIT 1)::text AS last;

-- name: delete_chosen
-- A `ctid` is unique only within a partition, and an adopted table may repeat an id.
DELETE FROM {outbox}
WHERE ctid = ANY (ARRAY(SELECT ctid FROM chosen)) AND {id} = ANY (ARRAY(SELECT id FROM chosen))
RETURNING 1;
