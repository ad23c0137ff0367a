-- name: inboxes
SELECT nspname::text, inbox.relname::text
FROM pg_class inbox JOIN pg_namespace n ON n.oid = inbox.relnamespace
JOIN pg_class parked ON parked.relnamespace = n.oid AND parked.relname = (inbox.relname || '_parked')::name
JOIN pg_class positions ON positions.relnamespace = n.oid AND positions.relname = (inbox.relname || '_positions')::name
JOIN pg_attribute ON attrelid = parked.oid AND attname = 'consumer_id'
WHERE inbox.relkind IN ('r', 'p') AND parked.relkind IN ('r', 'p') AND parked.oid <> inbox.oid
ORDER BY 1, 2;

-- name: has_key
-- This and the next three hold on the parking table and on the audit.
(aggregate_id = left({key}, 255) OR key = convert_to({key}, 'UTF8'));

-- name: may_be_of_key
-- It has the key and no known aggregate, and its topic is not another aggregate's.
({has_key} AND coalesce(aggregate, '') = ''
    AND (topic NOT LIKE {like_own_topic} AND topic LIKE ANY (ARRAY[{topics}])) IS NOT TRUE);

-- name: is_of_key
({has_key} AND aggregate = {aggregate} OR {may_be_of_key}
    AND ({takes_unknown} OR topic = replace({own_topic}, {type_placeholder}, coalesce(event_type, ''))));

-- name: is_unknown
-- It has no key, or it has this key, no known aggregate and a topic that seems another's.
({is_of_key} OR {may_be_of_key}) IS NOT TRUE
AND (aggregate_id IS NULL AND key IS NULL OR {has_key} AND coalesce(aggregate, '') = '');

-- name: is_later
-- The producer wrote it after its own `erase`: it has a higher number, or waits behind one that has.
(aggregate = {aggregate} AND (sequence > {last_number} OR sequence IS NULL AND reason = 'waiting' AND EXISTS (
    SELECT FROM {parked} AS ahead WHERE ahead.sequence > {last_number} AND ahead.id < message.id
        AND (ahead.consumer_id, ahead.aggregate_id, ahead.aggregate)
          = (message.consumer_id, message.aggregate_id, message.aggregate)))) IS TRUE;

-- name: lock_key
-- Waits for each consumer that is parking a message of the key, or applying a parked one.
SELECT {lock}(consumer_id, left({key}, 255))
FROM (SELECT consumer_id FROM {consumers} UNION SELECT consumer_id FROM {parked} WHERE {has_key} ORDER BY 1) AS each;

-- name: remember_those_without_id
INSERT INTO {inbox} (consumer_id, event_id, outcome)
SELECT consumer_id, {stand_in}(key, payload), 'discarded' FROM {parked} WHERE {is_of_key} AND reason = 'missing-id'
UNION
SELECT consumer_id, {stand_in}(key, payload), 'discarded' FROM {audit}
WHERE {is_of_key} AND parked_reason = 'missing-id' AND payload IS NOT NULL
ON CONFLICT DO NOTHING;

-- name: parked
SELECT consumer_id, id AS number, event_id AS id, event_type AS type, 'parked' AS state, {is_later} AS is_later
FROM {parked} AS message WHERE {is_of_key} ORDER BY number;

-- name: doubtful_messages
SELECT concat('message ', id, ', on the topic ' || topic) FROM {parked}
WHERE {may_be_of_key} AND {is_of_key} IS NOT TRUE ORDER BY id;

-- name: doubtful_copies
SELECT DISTINCT concat('message ', parked_id, ', on the topic ' || topic) FROM {audit}
WHERE {may_be_of_key} AND {has_copies} AND {in_audit} IS NOT TRUE ORDER BY 1;

-- name: in_audit
-- A row may record no key, but another row of the same message may.
(parked_id = ANY ({parked_ids}) OR parked_id IN (SELECT parked_id FROM {audit} WHERE {is_of_key}));

-- name: copies
SELECT event_id AS id, event_type AS type, 'copy' AS state FROM {audit} WHERE {in_audit} AND {has_copies};

-- name: empty_copies
UPDATE {audit} SET {emptied} WHERE {in_audit} AND {has_copies}
RETURNING event_id AS id, event_type AS type, 'copy' AS state;

-- name: record_key
-- The fact itself, even if nothing was found, and each number that no consumer is to wait for.
INSERT INTO {audit} (actor, action, reason, consumer_id, parked_id, parked_reason, detail, aggregate, aggregate_id, sequence)
SELECT {actor}, {action}, {reason}, '', 0, '', '', {aggregate}, left({key}, 255), number
FROM (SELECT) AS fact LEFT JOIN unnest(ARRAY[{numbers}]::bigint[]) AS number ON true;

-- name: wake_key
SELECT {wake}(consumer_id, aggregate_id, '{}')
FROM (SELECT DISTINCT consumer_id, aggregate_id FROM {parked} WHERE aggregate_id = left({key}, 255)) AS line;
