CREATE STREAM Bar AS RSTREAM(
  SELECT symbol, MAX(price) AS high, SUM(shares) AS volume
  FROM Trade [RANGE 30 MINUTES SLIDE 5 MINUTES] GROUP BY symbol);

CREATE STREAM OldPrice AS DSTREAM(SELECT symbol FROM Trade [PARTITION BY symbol ROWS 1] WHERE price > 18);

CREATE VIEW Mean AS SELECT symbol, AVG(price) AS mean FROM Trade [RANGE 1 HOUR] GROUP BY symbol;
CREATE STREAM Outlier AS SELECT symbol, price, mean FROM Trade [NOW] JOIN Mean USING (symbol) WHERE price > mean + 4;

CREATE STREAM Dip AS
SELECT * FROM Trade MATCH_RECOGNIZE (
  PARTITION BY symbol
  MEASURES Top.price AS top, LAST(Down.price) AS bottom, COUNT(*) AS trades
  PATTERN (Top Down+ Up+) WITHIN 10 MINUTES
  DEFINE Down AS price < PREV(price), Up AS price > PREV(price));

CREATE STREAM Rise AS
SELECT symbol, MAX(high) AS top FROM (
  SELECT symbol, price AS high FROM (SELECT * FROM Trade WHERE price > 15) [PARTITION BY symbol ROWS 4])
GROUP BY symbol;

CREATE STREAM Jump AS
SELECT symbol, high FROM (SELECT * FROM Trade MATCH_RECOGNIZE (
  PARTITION BY symbol MEASURES B.price AS high PATTERN (A B) DEFINE B AS price > A.price + 6)) AS jumps;
