-- Makes the extensions that the driver has installed here those in the setting tako.extensions.
-- An extension's script runs as a superuser, and looks up names in its own schema and in those of
-- its prerequisites. So none of them may be a schema where the owner could have planted anything.
DO $$
DECLARE
    mark CONSTANT text := 'Installed by Tako';
    wanted CONSTANT text[] :=
        ARRAY(SELECT json_array_elements_text(current_setting('tako.extensions')::json));
    tenant CONSTANT oid := (SELECT datdba FROM pg_database WHERE datname = current_database());
    names text;
    chosen record;
BEGIN
    SELECT string_agg(quote_ident(extname), ', ') INTO names FROM pg_extension
    WHERE extname <> ALL (wanted) AND obj_description(oid, 'pg_extension') = mark;
    BEGIN
        EXECUTE coalesce('DROP EXTENSION ' || names, '');
    EXCEPTION WHEN dependent_objects_still_exist THEN
        RAISE SQLSTATE 'TAKO1' USING MESSAGE =
            format('cannot remove %s while something in the database depends on it', names);
    END;

    LOOP
        SELECT w.name, v.name IS NOT NULL AS available, v.requires,
               coalesce(v.schema, 'tako_extensions') AS home,
               (SELECT min(r::text) FROM unnest(v.requires) r
                WHERE r NOT IN (SELECT extname FROM pg_extension)) AS lacks
        INTO chosen
        FROM unnest(wanted) w(name)
        LEFT JOIN pg_available_extensions a ON a.name = w.name
        LEFT JOIN pg_available_extension_versions v
            ON v.name = a.name AND v.version = a.default_version
        WHERE a.installed_version IS NULL
        ORDER BY lacks NULLS FIRST LIMIT 1;
        EXIT WHEN NOT FOUND;

        IF NOT chosen.available THEN
            RAISE SQLSTATE 'TAKO1' USING MESSAGE = format('the server lacks %s', chosen.name);
        ELSIF chosen.lacks IS NOT NULL THEN
            RAISE SQLSTATE 'TAKO1' USING MESSAGE =
                format('%s needs %s; add that to /extensions', chosen.name, chosen.lacks);
        END IF;
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = chosen.home) THEN
            EXECUTE format('CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC', chosen.home);
        END IF;

        -- One snapshot, in which the schema must be there: its owner could rename it meanwhile.
        SELECT string_agg(used.what, ' and ') INTO names
        FROM (SELECT 'the schema ' || chosen.home, NULL::oid,
                     (SELECT oid FROM pg_namespace WHERE nspname = chosen.home)
              UNION ALL
              SELECT 'the extension ' || r, extowner, extnamespace
              FROM unnest(chosen.requires) r LEFT JOIN pg_extension ON extname = r
             ) AS used(what, owner, schema)
        LEFT JOIN pg_namespace n ON n.oid = used.schema
        WHERE n.oid IS NULL OR has_schema_privilege(tenant, n.oid, 'CREATE')
           OR pg_has_role(tenant, n.nspowner, 'MEMBER')
           OR pg_has_role(tenant, used.owner, 'MEMBER');
        IF names IS NOT NULL THEN
            RAISE SQLSTATE 'TAKO1' USING MESSAGE = format(
                'cannot install %s safely while the database''s owner controls %s; drop that first',
                chosen.name, names);
        END IF;
        EXECUTE format('CREATE EXTENSION %1$I SCHEMA %2$I; COMMENT ON EXTENSION %1$I IS %3$L',
                       chosen.name, chosen.home, mark);
    END LOOP;
END $$
