-- Each source of waiting events has the same columns. The first three put them in order.
-- Their ids are found first, along an index, so a long backlog costs no more than a short one.

-- name: use_indexes
-- The statistics are stalest just when a backlog builds.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;

-- name: is_selected
{in_aggregate} AND ({event_type} IS NULL OR type = {event_type});

-- name: is_selected_in_outbox
({aggregate} IS NULL OR event.{aggregatetype}::text = {aggregate})
AND ({key} IS NULL OR event.{aggregateid}::text = {key})
AND ({event_type} IS NULL OR event.{type}::text = {event_type});

-- name: head
SELECT id FROM {held} AS held
WHERE (held.aggregateid, held.aggregatetype) = (blocked.aggregateid, blocked.aggregatetype) ORDER BY seq LIMIT 1;

-- name: held
-- `OFFSET 0` has the events found by their ids, and not by reading all of each blocked key's.
SELECT 1 AS rank, NULL::timestamptz AS at, seq, id, aggregatetype, aggregateid, type, payload, headers,
       CASE WHEN head <> id THEN 'waiting' WHEN retry_at IS NULL THEN 'quarantined' ELSE 'retrying' END AS state,
       CASE WHEN head <> id THEN 'it is behind ' || head
            WHEN retry_at IS NULL THEN concat_ws(': ', 'it has used all its tries', last_error)
            WHEN last_error IS NULL THEN 'it is to be tried again'
            ELSE 'its last try failed: ' || last_error END AS why
FROM (SELECT {from_kept}, retry_at, last_error, ({head}) AS head
      FROM (SELECT * FROM {held} WHERE id = ANY({event_ids}) OFFSET 0) AS event
      JOIN {blocked} AS blocked USING (aggregateid, aggregatetype)) AS held;

-- name: polled
SELECT 2, NULL::timestamptz, seq, id, aggregatetype, aggregateid, type, payload, headers,
       CASE WHEN head IS NULL THEN 'pending' ELSE 'waiting' END,
       coalesce('it is behind ' || head, (
           SELECT CASE WHEN trouble IS NULL THEN 'its relay has not come to it yet'
                       ELSE concat_ws(': ', 'its relay is held up', coalesce(trouble_error, trouble)) END
           FROM {lease} AS lease LEFT JOIN {relays} USING (instance)
           WHERE lease.shard = pending.shard AND {lease_is_live}), 'no relay is running for it')
FROM (SELECT {from_outbox}, {shard} AS shard,
             (SELECT ({head}) FROM {blocked} AS blocked
              WHERE blocked.aggregateid = {short_key} AND blocked.aggregatetype = {short_aggregate}) AS head
      FROM {outbox} AS event) AS pending;

-- name: streamed
SELECT 2, {stated_time}, NULL::bigint, event.{id}, event.{aggregatetype}::text, event.{aggregateid}::text,
       event.{type}::text, coalesce(event.{payload}::text, 'null'), {declared_headers}::text,
       CASE WHEN {covered} THEN 'unconfirmed' ELSE 'uncovered' END,
       CASE WHEN NOT {covered} THEN 'the slot may never see it; run `outbox-contracts doctor`'
            WHEN NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = {slot:literal} AND active)
            THEN 'no connector is reading the slot'
            ELSE 'the slot has not confirmed it, which can take minutes after it is sent' END
FROM {outbox} AS event WHERE NOT ({covered} AND {confirmed});

-- name: scheduled
SELECT 3, due_at, seq, id, aggregatetype, aggregateid, type, payload, headers,
       CASE WHEN due_at > now() THEN 'scheduled' ELSE 'due' END,
       CASE WHEN due_at > now() THEN 'it is due at ' || coalesce(
                to_char(due_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), due_at::text)
            WHEN last_error IS NOT NULL THEN 'the outbox refuses it: ' || last_error
            WHEN retry_at IS NOT NULL THEN 'it is behind an earlier scheduled event of its key'
            ELSE 'no relay or connector has moved it into the outbox yet' END
FROM (SELECT {from_kept}, due_at, retry_at, last_error FROM {scheduled} AS event) AS scheduled;

-- name: by_id
SELECT id, aggregatetype, aggregateid, type, payload, coalesce(headers, '{}')::jsonb AS headers, state, why
FROM ({sources}) AS waiting (rank, at, seq, id, aggregatetype, aggregateid, type, payload, headers, state, why)
WHERE id = ANY({event_ids}) AND {is_selected} ORDER BY rank, at, seq, id;

-- name: oldest_held
-- No index has their ages, so those past the limit are left out by key.
SELECT id FROM (SELECT id, seq FROM {held} WHERE {is_selected}
                ORDER BY aggregateid, aggregatetype, seq LIMIT {limit}) AS first ORDER BY seq;

-- name: oldest_polled
SELECT id FROM generate_series(0::bigint, {shards} - 1) AS shards (n),
LATERAL (SELECT event.{id}, event.{seq} FROM {outbox} AS event
         WHERE {shard} = shards.n AND {is_selected_in_outbox} ORDER BY event.{seq} LIMIT {limit}) AS first (id, seq)
WHERE {key} IS NULL OR shards.n = {selected_shard} ORDER BY seq LIMIT {limit};

-- name: oldest_streamed
-- No index can tell what the slot has confirmed, so this reads the whole table.
SELECT event.{id} FROM {outbox} AS event WHERE NOT ({covered} AND {confirmed}) AND {is_selected_in_outbox}
ORDER BY {stated_time}, event.{id} LIMIT {limit};

-- name: oldest_scheduled
SELECT id FROM (SELECT id, due_at, seq FROM {scheduled} WHERE {is_selected}
                ORDER BY coalesce(retry_at, due_at), due_at, seq LIMIT {limit}) AS first ORDER BY due_at, seq;

-- name: newest_kept
-- This and the next two leave the selection to `by_id`: a search for a rare key would read everything.
-- The ids that enqueue makes rise with time.
SELECT id FROM (SELECT id, seq FROM {table} ORDER BY id DESC LIMIT {limit}) AS last ORDER BY seq;

-- name: newest_polled
SELECT id FROM generate_series(0::bigint, {shards} - 1) AS shards (n),
LATERAL (SELECT event.{id}, event.{seq} FROM {outbox} AS event
         WHERE {shard} = shards.n ORDER BY event.{seq} DESC LIMIT {limit}) AS last (id, seq)
ORDER BY seq;

-- name: newest_streamed
SELECT id FROM (SELECT event.{id}, age(event.xmin) FROM {outbox} AS event WHERE NOT ({covered} AND {confirmed})
                ORDER BY 2, 1 DESC LIMIT {limit}) AS last (id, age) ORDER BY age DESC, id;
