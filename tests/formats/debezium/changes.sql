UPDATE kinds SET id = 2;
INSERT INTO kinds (id) VALUES (3);
INSERT INTO kinds (id, born, at3, at6, zoned, span, clock, price)
VALUES (4, '0001-01-01', '0001-01-01 00:00:00', '1500-06-01 12:00:00', '0001-01-01 00:00:00+00',
        '-1 year -2 months 3 days 04:05:06.789', '24:00:00', -0.01),
       (5, '9999-12-31', '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999+00',
        '0', '00:00:00', 0);
INSERT INTO kinds (id, born, at3, at6, zoned, single, twice, loose)
VALUES (6, 'infinity', 'infinity', 'infinity', 'infinity', 'Infinity', 'NaN', 'NaN'),
       (7, '-infinity', '-infinity', '-infinity', '-infinity', '-Infinity', '-Infinity', 'NaN');

INSERT INTO large
SELECT 1, 'new', repeat('x', 3000), repeat('y', 3000)::bytea, jsonb_build_object('a', array_agg(n), 'b', 'x'),
       hstore('k', repeat('v', 3000)), array_agg('w'::text), array_agg(n), array_agg(n::bigint),
       array_agg('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid), array_agg('b'::bytea), array_agg('{}'::jsonb),
       array_agg('2026-03-01'::date), array_agg(1.5), array_agg(0.5::float8)
FROM generate_series(1, 600) n;
INSERT INTO large_in_full SELECT * FROM large;
UPDATE large SET status = 'paid';
UPDATE large_in_full SET status = 'paid';

INSERT INTO days VALUES ('2026-03-01', 1.5, 'first'), ('2026-03-02', 2.5, 'second');
DELETE FROM days WHERE note = 'first';
TRUNCATE days;
INSERT INTO days VALUES ('2026-03-03', 3.5, 'third');
SELECT pg_logical_emit_message(true, 'audit', 'hello');
INSERT INTO finish VALUES (1);
