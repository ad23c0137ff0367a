-- name: locate
-- An event can be in several places, as when it is resent. The lowest rank is its latest state.
SELECT id, aggregatetype, aggregateid, type, payload, coalesce(headers, '{}')::jsonb AS headers,
       state, behind, since, last_error
FROM (
    SELECT {from_kept}, 1 AS rank,
           CASE WHEN head.id <> event.id THEN 'waiting'
                WHEN retry_at IS NULL THEN 'quarantined' ELSE 'retrying' END AS state,
           nullif(head.id, event.id) AS behind, held_at AS since,
           CASE WHEN head.id = event.id THEN last_error END AS last_error
    FROM {held} AS event JOIN {blocked} AS blocked USING (aggregateid, aggregatetype) {join_head}
    WHERE event.id = ANY({event_ids})
    UNION ALL
    SELECT {from_outbox}, 2, 'pending', NULL, {written_at}, NULL
    FROM {outbox} AS event WHERE event.{id} = ANY({event_ids})
    {or_archived}
    UNION ALL
    SELECT {from_kept}, 4, CASE action WHEN 'erase' THEN 'erased' ELSE 'discarded' END, NULL, at, last_error
    FROM (SELECT id AS seq, event_id AS id, aggregatetype, aggregateid, {content}, at, last_error, action,
                 NULL::timestamptz AS created_at
          FROM {audit} WHERE event_id = ANY({event_ids}) AND action IN ('discard', 'erase')
              AND event_id <> {no_event}) AS event
) AS found
ORDER BY rank, since DESC LIMIT 1;

-- name: or_archived
UNION ALL
SELECT {from_kept}, 3, 'delivered', NULL, delivered_at, NULL
FROM {archive} AS event WHERE id = ANY({event_ids});
