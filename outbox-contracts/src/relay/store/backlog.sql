-- What waits, for the health of a relay inside a service.

-- name: waiting
-- Each shard's first and last row is one probe of its index, however long the queue.
SELECT min(first.seq) AS first_seq, max(last.seq) AS last_seq,
       (SELECT date_part('epoch', now() - min(blocked_at)) FROM {blocked}
        WHERE retry_at IS NOT NULL) AS retrying_seconds,
       (SELECT count(*) FROM {held} JOIN {blocked} USING (aggregateid, aggregatetype)
        WHERE retry_at IS NULL) AS quarantined,
       count(*) FILTER (WHERE NOT ({other_is_live})) AS unowned_shards,
       (SELECT min(trouble_error) FROM {relays} AS other
        WHERE {other_is_live} AND trouble IS NOT NULL) AS trouble,
       to_regclass({unmapped:literal}) IS NOT NULL AS has_capture
FROM {lease} AS other
LEFT JOIN LATERAL (SELECT event.{seq}::bigint FROM {outbox} AS event
                   WHERE {shard} = other.shard AND event.{seq} > coalesce(other.floor, 0)
                   ORDER BY event.{seq} LIMIT 1) AS first (seq) ON true
LEFT JOIN LATERAL (SELECT event.{seq}::bigint FROM {outbox} AS event
                   WHERE {shard} = other.shard AND event.{seq} >= first.seq
                   ORDER BY event.{seq} DESC LIMIT 1) AS last (seq) ON true;

-- name: unmapped
SELECT count(*) FROM {unmapped} WHERE state <> 'discarded';
