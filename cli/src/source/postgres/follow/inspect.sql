-- One JSON row for each followed column; `inspection.rs` explains the fields.
-- The parameters are the publication, and the columns' schemas, tables and names.
--
-- It must take no lock on a user's table, or one table could hold up the others. That rules out
-- pg_partition_tree, pg_publication_tables and pg_get_expr.
--
-- A `version` has the xmin of catalog rows, so that a change shows even after it has been undone.
PREPARE inspect (name, name[], name[], name[]) AS
SELECT json_build_object(
    'publication', (
        SELECT json_build_object(
            'version', concat_ws(' ', publication.oid, publication.xmin),
            'has_all_tables', publication.puballtables,
            'actions', array_remove(ARRAY[
                CASE WHEN publication.pubinsert THEN 'insert' END,
                CASE WHEN publication.pubupdate THEN 'update' END,
                CASE WHEN publication.pubdelete THEN 'delete' END,
                CASE WHEN publication.pubtruncate THEN 'truncate' END
            ], NULL))
        WHERE publication.oid IS NOT NULL
    ),
    'column', (
        WITH RECURSIVE types AS (
            SELECT oid, typname, typtype, typcategory, typbasetype
            FROM pg_type WHERE oid = attribute.atttypid
            UNION ALL
            SELECT base.oid, base.typname, base.typtype, base.typcategory, base.typbasetype
            FROM types JOIN pg_type base ON base.oid = types.typbasetype
        )
        SELECT json_build_object(
            'name', attribute.attname,
            'base_type', to_json(types),
            'version', ARRAY(
                SELECT concat_ws(' ', oid, xmin) FROM pg_enum WHERE enumtypid = types.oid ORDER BY oid
            )::text,
            'grant', CASE
                WHEN NOT has_schema_privilege(root.relnamespace, 'USAGE')
                THEN format('GRANT USAGE ON SCHEMA %I TO %I;', root.nspname, current_user)
                WHEN NOT has_column_privilege(root.oid, attribute.attnum, 'SELECT')
                THEN format('GRANT SELECT (%I) ON %s TO %I;', attribute.attname, root.name, current_user)
            END,
            'serial', (
                SELECT CASE
                    WHEN has_table_privilege(seqrelid, 'SELECT')
                        AND has_schema_privilege(relnamespace, 'USAGE')
                    THEN json_build_object('sequence', format(
                        'SELECT last_value - (NOT is_called)::int FROM %s', seqrelid::regclass))
                    WHEN has_sequence_privilege(seqrelid, 'USAGE')
                    THEN json_build_object('sequence', format(
                        'coalesce(pg_sequence_last_value(%s), %s - 1)', seqrelid, seqstart))
                    ELSE json_build_object('maximum', format(
                        'SELECT coalesce(max(%I), %s - 1) FROM %s', attribute.attname, seqstart, root.name))
                END
                FROM (
                    SELECT objid FROM pg_depend
                    WHERE refclassid = 'pg_class'::regclass AND refobjid = root.oid
                        AND refobjsubid = attribute.attnum
                        AND classid = 'pg_class'::regclass AND deptype = 'i'
                    UNION ALL
                    SELECT refobjid FROM pg_attrdef JOIN pg_depend
                        ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid
                    WHERE adrelid = root.oid AND adnum = attribute.attnum
                        AND refclassid = 'pg_class'::regclass
                ) AS identity_or_default (oid)
                JOIN pg_sequence ON seqrelid = identity_or_default.oid
                JOIN pg_class ON pg_class.oid = seqrelid
                WHERE seqincrement > 0 AND types.typname IN ('int2', 'int4', 'int8')
                LIMIT 1
            ))
        FROM types WHERE typtype <> 'd'
    ),
    'family', (
        WITH RECURSIVE descendants (oid) AS (
            SELECT root.oid
            UNION
            SELECT inhrelid FROM descendants JOIN pg_inherits ON inhparent = descendants.oid
        ), family (oid, place) AS (
            SELECT oid, CASE WHEN oid = root.oid THEN 'root' ELSE 'descendant' END FROM descendants
            UNION ALL
            SELECT relid::oid, 'ancestor' FROM pg_partition_ancestors(root.oid) WHERE relid <> root.oid
        )
        SELECT coalesce(json_agg(json_build_object(
            'oid', class.oid::bigint,
            'name', format('%I.%I', nspname, relname),
            'place', place,
            'kind', relkind,
            'partition_of', CASE WHEN relispartition THEN parents.oid::bigint END,
            -- The row type's xmin changes when a table moves to another schema.
            'version', concat_ws(' ', class.oid, relfilenode, row_type.xmin, parents.versions,
                own.attnum, own.atttypid, own.xmin, listing.oid, schema_listing.oid),
            'is_logged', relpersistence = 'p',
            'is_generated', coalesce(own.attgenerated <> '', false),
            'is_subscribed', EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = class.oid),
            'is_listed', listing.oid IS NOT NULL OR schema_listing.oid IS NOT NULL,
            'is_filtered', listing.prqual IS NOT NULL
                OR coalesce(own.attnum <> ALL (listing.prattrs::int2[]), false),
            'has_identity', relreplident = 'f' OR identity.indkey IS NOT NULL,
            'generated_in_identity', (
                SELECT max(attgenerated::text) FROM pg_attribute
                WHERE current_setting('server_version_num')::int >= 180000
                    AND attrelid = class.oid AND attgenerated <> '' AND NOT attisdropped
                    AND coalesce(attnum = ANY (identity.indkey::int2[]), true)
            )
        ) ORDER BY class.oid), '[]')
        FROM family
        JOIN pg_class class USING (oid)
        JOIN pg_namespace ON pg_namespace.oid = relnamespace
        LEFT JOIN pg_type row_type ON row_type.oid = reltype
        LEFT JOIN pg_attribute own ON own.attrelid = class.oid AND own.attname = wanted.column_name
        LEFT JOIN pg_publication_rel listing
            ON listing.prrelid = class.oid AND listing.prpubid = publication.oid
        LEFT JOIN pg_publication_namespace schema_listing
            ON schema_listing.pnnspid = relnamespace AND schema_listing.pnpubid = publication.oid
        LEFT JOIN pg_index identity
            ON identity.indrelid = class.oid AND identity.indisvalid AND identity.indimmediate
            AND (relreplident = 'd' AND identity.indisprimary
                OR relreplident = 'i' AND identity.indisreplident)
        CROSS JOIN LATERAL (
            SELECT min(inhparent) AS oid, string_agg(xmin::text, ' ' ORDER BY inhseqno) AS versions
            FROM pg_inherits WHERE inhrelid = class.oid
        ) parents
    ))
FROM unnest($2, $3, $4) WITH ORDINALITY AS wanted (schema_name, table_name, column_name, position)
LEFT JOIN pg_publication publication ON pubname = $1
-- to_regclass would fail the whole query for one schema that the user may not use.
LEFT JOIN LATERAL (
    SELECT pg_class.oid, relnamespace, nspname, format('%I.%I', nspname, relname) AS name
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = table_name AND coalesce(nspname = schema_name, pg_table_is_visible(pg_class.oid))
    LIMIT 1
) root ON true
LEFT JOIN pg_attribute attribute
    ON attrelid = root.oid AND attname = column_name AND attnum > 0 AND NOT attisdropped
ORDER BY position
