CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TABLE kinds (
    id bigint PRIMARY KEY,
    small smallint, whole integer, flag boolean, single real, twice double precision,
    price numeric(12, 2), loose numeric, cash money,
    word varchar(20), padded char(4), prose text, blob bytea,
    born date, clock3 time(3), clock time, zoned_clock timetz,
    at3 timestamp(3), at6 timestamp, zoned timestamptz, span interval,
    doc jsonb, doc_text json, markup xml, uid uuid, feeling mood, address inet, bit1 bit(1), bits bit(10), varbits varbit,
    pairs hstore, spot point, during int4range,
    wholes integer[], words text[], prices numeric(12, 2)[], looses numeric[], days date[], ats timestamp[],
    zoneds timestamptz[], docs jsonb[], uids uuid[], clocks time[]
);
CREATE TABLE large (
    id bigint PRIMARY KEY, status text,
    prose text, blob bytea, doc jsonb, pairs hstore, words text[], wholes integer[], longs bigint[], uids uuid[],
    blobs bytea[], docs jsonb[], days date[], prices numeric(12, 2)[], twices double precision[]
);
DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY '{prose,blob,doc,pairs,words,wholes,longs,uids,blobs,docs,days,prices,twices}'::text[] LOOP
        EXECUTE format('ALTER TABLE large ALTER %I SET STORAGE EXTERNAL', name);
    END LOOP;
END $$;
CREATE TABLE large_in_full (LIKE large INCLUDING ALL);
ALTER TABLE large_in_full REPLICA IDENTITY FULL;
CREATE TABLE days (day date, price numeric(6, 2), note text, PRIMARY KEY (day, price));
CREATE TABLE finish (id integer PRIMARY KEY);

INSERT INTO kinds VALUES (
    1, -7, 2147483647, true, 0.1, 0.1,
    1500.25, -12345678901234567890.123456789, 12.34,
    'Grüße', 'ab', 'some text', '\x00ff10',
    '1969-01-01', '10:11:12.345', '23:59:59.999999', '10:11:12.5+02',
    '1970-02-01 00:00:00', '1975-01-01 01:02:03.456789', '2026-03-01 10:00:00.123456+01', '1 hour',
    '{"a": [1, 2], "b": "x"}', '{"a": [3], "b": "y"}', '<a>b</a>', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'ok', '10.0.0.1',
    B'1', B'1000000011', B'101',
    'k=>v', '(1.5,2)', '[1,5)',
    '{1,NULL,3}', '{a,b}', '{1.5,-2}', '{0.001,100}', '{1900-01-01,2026-03-01}', '{"1960-01-01 00:00:00.5"}',
    '{"2026-03-01 10:00:00+01"}', ARRAY['{"a": [], "b": "z"}'::jsonb], '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}', '{01:00}'
);
