-- name: list
SELECT number, source, state, reason, aggregate, key, kept_at, columns, count(*) OVER () AS total
FROM {unmapped} WHERE state <> 'discarded' AND (cardinality({parked_ids}) = 0 OR number = ANY ({parked_ids}))
ORDER BY number LIMIT {limit};

-- name: retry
-- In the order of their commits, whichever tables they are from.
DO $do$ DECLARE kept record; BEGIN
    FOR kept IN SELECT number, function FROM {unmapped} AS candidate
        JOIN (VALUES {functions}) AS known (source, function) USING (source)
        WHERE state IN ('unmapped', 'waiting') AND {wanted} ORDER BY number FOR UPDATE OF candidate
    LOOP
        EXECUTE format('SELECT %s($1)', kept.function) USING kept.number;
    END LOOP;
END $do$;

-- name: is_free
-- It waits, and no longer behind a row that cannot be mapped.
state = 'waiting' AND NOT EXISTS (
    SELECT FROM {unmapped} AS head WHERE head.key = candidate.key AND head.state = 'unmapped'
    AND head.number < candidate.number AND coalesce(head.aggregate, '') IN (candidate.aggregate, ''))

-- name: lock
-- It waits for the writers that are adding rows, and keeps others from queuing behind a row that is leaving.
LOCK TABLE {unmapped} IN ACCESS EXCLUSIVE MODE;

-- name: discard
WITH changed AS (
    UPDATE {unmapped} SET state = 'discarded' WHERE number = ANY ({parked_ids}) AND state <> 'discarded' RETURNING *),
audited AS (
    INSERT INTO {audit} (actor, action, reason, event_id, aggregatetype, aggregateid, type)
    SELECT {actor}, {action}, {reason}, {no_event}, coalesce(aggregate, ''), coalesce(key, ''),
           format('row %s of %s', number, source)
    FROM changed ORDER BY number)
SELECT *, count(*) OVER () AS total FROM changed ORDER BY number;
