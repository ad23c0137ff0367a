-- name: table
SELECT c.relkind IN ('r', 'p') AS is_table,
       c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_children,
       c.relowner::regrole::text AS owner,
       pg_has_role(c.relowner, 'USAGE') AS is_owner,
       has_schema_privilege(n.oid, 'USAGE') AS may_look,
       row_security_active(c.oid) AS hides_rows,
       (SELECT min(pubname::text) FROM pg_publication JOIN pg_publication_tables USING (pubname)
        WHERE schemaname = $1 AND tablename = $2 AND CASE WHEN $3 THEN pubdelete ELSE pubupdate END) AS publication
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2;

-- name: sample
-- How many of a few rows give NULL. Those that are pending matter most.
SELECT count(*) FILTER (WHERE {expression} IS NULL)
FROM (SELECT * FROM {table} AS {alias} WHERE {pending} LIMIT 100) AS {alias};

-- name: left_pending
SELECT count(*) FROM (SELECT FROM {table} AS {alias} WHERE {pending} LIMIT {most}) AS pending;
