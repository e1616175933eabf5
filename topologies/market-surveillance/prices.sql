-- What the price of each symbol does.

CREATE STREAM Bar AS RSTREAM(
  SELECT symbol, MIN(price) AS low, MAX(price) AS high, SUM(shares) AS volume,
         ROUND(SUM(price * shares) / SUM(shares), 2) AS mean
  FROM Trade [RANGE 1 MINUTE SLIDE 1 MINUTE]
  GROUP BY symbol);

-- A trade at the same price as the one before cancels out, so this holds only the moves.
CREATE VIEW Move AS ISTREAM(SELECT symbol, price FROM Trade [PARTITION BY symbol ROWS 1]);

-- The price climbs by a tenth, and falls back to where it began.
CREATE STREAM Spike AS
SELECT * FROM Move MATCH_RECOGNIZE (
  PARTITION BY symbol
  MEASURES Base.price AS base, Peak.price AS peak, Back.ROWTIME - Base.ROWTIME AS lasted
  PATTERN (Base Up* Peak Down*? Back) WITHIN 10 MINUTES
  DEFINE Up AS price > PREV(price),
         Peak AS price > PREV(price) AND price >= Base.price * 1.1,
         Down AS price < PREV(price),
         Back AS price <= Base.price);

-- No trade follows this one in time. Any next row ends the match, since the pattern has no place for it.
CREATE STREAM Stalled AS
SELECT * FROM Trade MATCH_RECOGNIZE (
  PARTITION BY symbol
  MEASURES Latest.price AS price
  PATTERN (Latest) DURATION $quiet_for);
