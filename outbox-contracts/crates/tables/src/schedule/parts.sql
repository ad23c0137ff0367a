-- name: insert
INSERT INTO {scheduled} (due_at, id, aggregatetype, aggregateid, type, payload, created_at, headers,
    raw_payload, long_aggregatetype, long_aggregateid)
SELECT event."the time", {kept_from_outbox}
FROM (SELECT *, now() FROM ({select}) AS given)
    AS event ("the time", {enqueued_columns}, extra_headers, {time_column});

-- name: delete_after_insert
                DELETE FROM {outbox} WHERE {id} = ANY ("the ids"){unless};

-- name: figures
-- It reads at most {most} rows of each of two indexes, and only the columns that every role may.
-- An event that was scheduled for the past is late only since it was written.
WITH soonest AS (SELECT due_at, created_at, retry_at FROM {scheduled}
                 ORDER BY coalesce(retry_at, due_at) LIMIT {most}),
due (since, attempts) AS (
    (SELECT greatest(due_at, created_at), attempts FROM {scheduled}
     WHERE retry_at IS NOT NULL ORDER BY retry_at LIMIT {most})
    UNION ALL
    SELECT greatest(due_at, created_at), 0 FROM soonest WHERE retry_at IS NULL AND due_at <= now())
SELECT CASE WHEN found < {most} THEN found
            ELSE (SELECT greatest(reltuples::bigint, pg_stat_get_live_tuples(oid), found)
                  FROM pg_class WHERE oid = {scheduled:literal}::regclass) END AS events,
       found = {most} AS is_estimate, next_due_at, due, overdue_seconds, refused
FROM (SELECT count(*), min(due_at) FILTER (WHERE due_at > now() AND due_at < '10000-01-01')
      FROM soonest) AS soonest (found, next_due_at),
     (SELECT least(count(*), {most}), greatest(extract(epoch FROM now() - min(since))::float8, 0),
             count(*) FILTER (WHERE attempts > 0)
      FROM due) AS due (due, overdue_seconds, refused);
