-- What the server has under the names $1 (database) and $2 (owner). $3 starts the comment on a
-- role of this Resource, and $4 ends it if this Operation wrote it.
-- The names are compared as text: as the type `name` they would be cut to 63 bytes first.
SELECT json_build_object(
    'ownerExists', ours.role,
    'ownerIsForeign', r.oid IS NOT NULL AND NOT ours.role,
    'databaseExists', ours.database AND NOT ours.half_dropped,
    'databaseIsHalfDropped', ours.database AND ours.half_dropped,
    'databaseIsForeign', d.oid IS NOT NULL AND NOT ours.database,
    'changed', mark = $3::text || $4::text,
    'canLogIn', r.rolcanlogin AND coalesce(r.rolvaliduntil > now(), true),
    'connectionLimit', r.rolconnlimit,
    'allowsConnections', d.datallowconn,
    'open', d.datallowconn AND d.datconnlimit <> 0
        AND has_database_privilege(r.oid, d.oid, 'CONNECT'),
    'private', NOT has_database_privilege('public', d.oid, 'CONNECT'),
    'template', d.datistemplate)
FROM (SELECT) AS one
LEFT JOIN pg_database d ON d.datname::text = $1::text
LEFT JOIN pg_roles r ON r.rolname::text = $2::text,
shobj_description(r.oid, 'pg_authid') AS mark,
LATERAL (SELECT starts_with(mark, $3::text) IS TRUE AS role,
                (starts_with(mark, $3::text) AND d.datdba = r.oid) IS TRUE AS database,
                d.datconnlimit = -2 AS half_dropped) AS ours
