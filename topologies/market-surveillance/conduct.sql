-- What accounts do.

-- Two accounts pass the same shares there and back, which shows volume and moves no risk.
CREATE STREAM RoundTrip AS
SELECT there.symbol, there.seller AS account, there.buyer AS partner, there.shares
FROM Trade [RANGE 5 MINUTES] AS there
JOIN Trade [NOW] AS back
  ON back.symbol = there.symbol AND back.shares = there.shares
 AND back.buyer = there.seller AND back.seller = there.buyer
WHERE back.ROWTIME > there.ROWTIME;

-- Large orders on one side push the price, one on the other side is filled, and the large ones are withdrawn.
CREATE STREAM Layering AS
SELECT * FROM OrderUpdate MATCH_RECOGNIZE (
  PARTITION BY symbol, account
  MEASURES COUNT(Bait.*) AS layers, SUM(Bait.shares) AS shown, Fill.shares AS traded
  PATTERN (Bait{3,} Genuine? Fill Withdrawn{3}) WITHIN 30 SECONDS
  DEFINE Bait AS action = 'PLACED' AND shares >= $large_order AND side = FIRST(Bait.side),
         Genuine AS action = 'PLACED' AND side <> Bait.side,
         Fill AS action = 'FILLED' AND side <> Bait.side,
         Withdrawn AS action = 'CANCELLED' AND side = Bait.side);
