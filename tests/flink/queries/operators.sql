-- cumulate: windows that grow
SELECT channel, window_start, window_end, SUM(price) AS total, COUNT(extra) AS extras
FROM TABLE(CUMULATE(TABLE bid, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND))
GROUP BY channel, window_start, window_end;

-- sessions: of each key
SELECT bidder, window_start, window_end, COUNT(*) AS bids, MAX(price) AS highest
FROM TABLE(SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '5' SECOND))
GROUP BY bidder, window_start, window_end;

-- While its watermark moves, Flink 2.2.0 loses rows of windows that are not counted from 1970 in UTC. For the queries
-- that say `one watermark`, it is held back until the input ends.

-- offset: of fixed windows
-- one watermark
SELECT window_start, window_end, window_time, COUNT(*) AS bids
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '3' SECOND))
GROUP BY window_start, window_end, window_time;

-- negative_offset: of sliding windows
-- one watermark
SELECT window_start, window_end, COUNT(DISTINCT bidder) AS bidders
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND, INTERVAL '-2' SECOND))
GROUP BY window_start, window_end;

-- windowed_rows: with no group
SELECT price, window_start, window_end FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '10' SECOND));

-- older_hop: in GROUP BY
SELECT HOP_START(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND) AS opens, MIN(price) AS lowest
FROM bid GROUP BY HOP(ts, INTERVAL '5' SECOND, INTERVAL '10' SECOND) HAVING COUNT(*) > 1;

-- windows_of_windows: seconds into minutes
SELECT window_start, window_end, MAX(bids) AS most
FROM TABLE(TUMBLE((
  SELECT window_time AS part_time, COUNT(*) AS bids FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, window_time), DESCRIPTOR(part_time), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end;

-- local_days: across both clock changes
-- in Europe/Berlin
SELECT window_start, window_end, COUNT(*) AS bids
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY)) GROUP BY window_start, window_end;

-- local_day_so_far: across both clock changes
-- in Europe/Berlin
SELECT window_start, window_end, COUNT(*) AS bids
FROM TABLE(CUMULATE(TABLE bid, DESCRIPTOR(ts), INTERVAL '6' HOUR, INTERVAL '1' DAY)) GROUP BY window_start, window_end;

-- local_hours: in a zone that is half an hour off
-- in Asia/Kolkata
-- one watermark
SELECT window_start, window_end, COUNT(*) AS bids
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY window_start, window_end;

-- aggregates: the less usual ones
SELECT window_end, STDDEV_POP(CAST(price AS DOUBLE)) > 9000 AS spread, ROUND(VAR_SAMP(CAST(price AS DOUBLE))) AS variance,
  PERCENTILE(price, 0.9) AS high, SUM(DISTINCT bidder) AS bidders, MIN(extra) AS extra
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '20' SECOND)) GROUP BY window_start, window_end;

-- ordered_aggregates: in the order of the rows
-- updates
SELECT auction, LISTAGG(channel) AS channels, LISTAGG(extra, '|') AS extras, FIRST_VALUE(extra) AS opening,
  LAST_VALUE(price) AS closing, ARRAY_AGG(price) AS prices
FROM bid GROUP BY auction;

-- over_range: with peers, and rows on the frame's border
SELECT price, SUM(price) OVER recent AS total, COUNT(*) OVER recent AS bids, MAX(price) OVER recent AS highest
FROM bid WINDOW recent AS (PARTITION BY auction ORDER BY ts RANGE BETWEEN INTERVAL '5' SECOND PRECEDING AND CURRENT ROW);

-- over_rows: the last three
SELECT price, SUM(price) OVER recent AS total, MIN(extra) OVER recent AS extra, COUNT(DISTINCT channel) OVER recent AS channels
FROM bid WINDOW recent AS (PARTITION BY bidder ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);

-- over_all: the default frame, with peers
SELECT price, SUM(price) OVER (PARTITION BY channel ORDER BY ts) AS total FROM bid;

-- lag: of rows with a time of their own
SELECT bidder, ts, LAG(price) OVER (PARTITION BY bidder ORDER BY ts) AS earlier,
  LAG(price, 2, price) OVER (PARTITION BY bidder ORDER BY ts) AS before_that
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, DATE_FORMAT(ts, 'MMddHHmmssSSS') ORDER BY ts) AS n FROM bid) WHERE n = 1;

-- first_of_each: deduplication
SELECT auction, bidder, price
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts) AS n FROM bid) WHERE n = 1;

-- last_of_window: deduplication in a window
SELECT auction, price, window_end
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, auction ORDER BY ts DESC) AS n
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND)))
WHERE n = 1;

-- window_top: of groups
SELECT bidder, total, place, window_end
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY total DESC, bidder) AS place
  FROM (
    SELECT bidder, SUM(price) AS total, window_start, window_end
    FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '20' SECOND)) GROUP BY bidder, window_start, window_end))
WHERE place <= 2;

-- nulls_in_order: where a rank puts null
-- updates
SELECT auction, price, place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY extra, price) AS place FROM bid) WHERE place <= 2;

-- interval_join: with pairs on both borders
SELECT a.id, b.price FROM auction a JOIN bid b
ON a.id = b.auction AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '5' SECOND;

-- left_join: with open borders
SELECT a.id, b.price FROM auction a LEFT JOIN bid b ON a.id = b.auction AND b.ts > a.ts AND b.ts < a.ts + INTERVAL '5' SECOND;

-- right_join: with a further condition
SELECT a.id, b.price FROM auction a RIGHT JOIN bid b
ON a.id = b.auction AND b.price > a.reserve AND a.ts BETWEEN b.ts - INTERVAL '10' SECOND AND b.ts;

-- full_join: looking both ways
SELECT p.id, b.price FROM person p FULL OUTER JOIN bid b
ON p.id = b.bidder AND b.ts BETWEEN p.ts - INTERVAL '2' SECOND AND p.ts + INTERVAL '5' SECOND;

-- unbounded_left_join: people and their auctions
SELECT p.id, a.item FROM person p LEFT JOIN auction a ON p.id = a.seller;

-- window_join: of rows in the same window
SELECT a.id, b.price, a.window_end
FROM (SELECT * FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))) a
LEFT JOIN (SELECT * FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))) b
ON a.id = b.auction AND a.window_start = b.window_start AND a.window_end = b.window_end;

-- union_all: into a window
WITH acts AS (SELECT bidder AS who, ts FROM bid UNION ALL SELECT seller, ts FROM auction)
SELECT who, window_end, COUNT(*) AS acts
FROM TABLE(TUMBLE(TABLE acts, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY who, window_start, window_end;

-- distinct_rows: without a window
SELECT DISTINCT auction, extra FROM bid;

-- unnest: a row for each item
SELECT price, part FROM bid CROSS JOIN UNNEST(SPLIT(extra, ',')) AS parts (part) WHERE extra <> '';
