-- q0: every bid as it is
SELECT auction, bidder, price, ts, extra FROM bid;

-- q1: prices in another currency
SELECT auction, bidder, 0.908 * price AS euros, ts FROM bid;

-- q2: the bids on some auctions
SELECT auction, price FROM bid WHERE MOD(auction, 3) = 0;

-- q3: who sells in one category, in three states
SELECT seller.name, seller.city, seller.state, lot.id
FROM auction AS lot INNER JOIN person AS seller ON lot.seller = seller.id
WHERE lot.category = 10 AND (seller.state = 'OR' OR seller.state = 'ID' OR seller.state = 'CA');

-- q4: the mean winning price of each category
-- updates
SELECT won.category, AVG(CAST(won.top_price AS DOUBLE)) AS mean
FROM (
  SELECT MAX(b.price) AS top_price, a.category FROM auction a, bid b
  WHERE a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires
  GROUP BY a.id, a.category) won
GROUP BY won.category;

-- q5: the auctions with the most bids in a sliding window
SELECT counted.auction, counted.bids, counted.window_end
FROM (
  SELECT auction, COUNT(*) AS bids, window_start, window_end
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY auction, window_start, window_end) AS counted
JOIN (
  SELECT MAX(bids) AS most, window_start, window_end
  FROM (
    SELECT COUNT(*) AS bids, window_start, window_end
    FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end) AS again
  GROUP BY window_start, window_end) AS best
ON counted.window_start = best.window_start AND counted.window_end = best.window_end AND counted.bids >= best.most;

-- q6: the mean of each seller's last ten winning prices. Flink has no OVER of an updating result, so a rank finds them
-- updates
SELECT seller, AVG(CAST(price AS DOUBLE)) AS mean
FROM (
  SELECT seller, price, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY id DESC) AS age
  FROM (
    SELECT a.seller, a.id, MAX(b.price) AS price FROM auction a JOIN bid b ON a.id = b.auction
    WHERE b.ts BETWEEN a.ts AND a.expires GROUP BY a.seller, a.id))
WHERE age <= 10
GROUP BY seller;

-- q7: the highest bid of every ten seconds
SELECT b.auction, b.price, b.bidder, b.ts
FROM bid b
JOIN (
  SELECT MAX(price) AS highest, window_end AS closes
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end) slot
ON b.price = slot.highest
WHERE b.ts BETWEEN slot.closes - INTERVAL '10' SECOND AND slot.closes;

-- q8: people who open an auction in the window in which they joined
SELECT joined.id, joined.name, joined.opens
FROM (
  SELECT id, name, window_start AS opens, window_end AS closes
  FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY id, name, window_start, window_end) joined
JOIN (
  SELECT seller, window_start AS opens, window_end AS closes
  FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY seller, window_start, window_end) selling
ON joined.id = selling.seller AND joined.opens = selling.opens AND joined.closes = selling.closes;

-- q9: the winning bid of each auction. Flink 2.2.0 sends a new winner without taking the old one back
-- upserts by the first column
-- updates
SELECT id, item, reserve, expires, seller, bidder, price, bid_time
FROM (
  SELECT a.*, b.bidder, b.price, b.ts AS bid_time,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts ASC) AS place
  FROM auction a, bid b
  WHERE a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires)
WHERE place <= 1;

-- q10: every bid with the day and the minute to file it under
SELECT auction, bidder, price, DATE_FORMAT(ts, 'yyyy-MM-dd') AS filed_day, DATE_FORMAT(ts, 'HH:mm') AS filed_minute
FROM bid;

-- q11: how many bids a person makes in each session
SELECT bidder, COUNT(*) AS bids,
  SESSION_START(ts, INTERVAL '10' SECOND) AS opens, SESSION_END(ts, INTERVAL '10' SECOND) AS closes
FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND);

-- q12: bids of each person in fixed windows. Nexmark takes processing time, in which no two runs agree
SELECT bidder, COUNT(*) AS bids, window_start, window_end
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;

-- q13: bids with a label from a side table
SELECT b.auction, b.price, side.label
FROM bid b JOIN labels FOR SYSTEM_TIME AS OF b.ts AS side ON MOD(b.auction, 5) = side.id;

-- q14: a calculation, a filter and a count of characters
SELECT auction, 0.908 * price AS euros,
  CASE WHEN HOUR(ts) >= 8 AND HOUR(ts) <= 21 THEN 'day' WHEN HOUR(ts) <= 6 OR HOUR(ts) >= 23 THEN 'night' ELSE 'other' END AS shift,
  CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', '')) AS letters
FROM bid WHERE 0.908 * price > 10000 AND 0.908 * price < 40000;

-- q15: bids, bidders and auctions of each day, by range of price
-- updates
SELECT DATE_FORMAT(ts, 'yyyy-MM-dd') AS `day`, COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 30000) AS middle_bids,
  COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price >= 30000) AS high_auctions
FROM bid GROUP BY DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q16: the same for each channel, with its latest minute
-- updates
SELECT channel, DATE_FORMAT(ts, 'yyyy-MM-dd') AS `day`, MAX(DATE_FORMAT(ts, 'HH:mm')) AS `minute`, COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(DISTINCT bidder) AS bidders, COUNT(DISTINCT bidder) FILTER (WHERE price >= 30000) AS high_bidders,
  COUNT(DISTINCT auction) AS auctions, COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions
FROM bid GROUP BY channel, DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q17: the prices of each auction and day
-- updates
SELECT auction, DATE_FORMAT(ts, 'yyyy-MM-dd') AS `day`, COUNT(*) AS bids, COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  MIN(price) AS lowest, MAX(price) AS highest, AVG(CAST(price AS DOUBLE)) AS mean, SUM(price) AS total
FROM bid GROUP BY auction, DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q18: each person's last bid on each auction
-- updates
SELECT auction, bidder, price, channel, ts
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS age FROM bid)
WHERE age <= 1;

-- q19: the ten highest bids of each auction
-- updates
SELECT auction, bidder, price, place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid)
WHERE place <= 10;

-- q20: the bids of one category, with their auction
SELECT auction, bidder, price, b.ts AS bid_time, item, reserve, a.ts AS auction_time, expires, seller
FROM bid AS b INNER JOIN auction AS a ON b.auction = a.id WHERE a.category = 10;

-- q21: the number of a bid's channel, from its name or its address
SELECT auction, price, channel,
  CASE WHEN LOWER(channel) = 'apple' THEN '0' WHEN LOWER(channel) = 'google' THEN '1'
    ELSE REGEXP_EXTRACT(url, '[?&]channel_id=([0-9]+)', 1) END AS channel_id
FROM bid WHERE REGEXP_EXTRACT(url, '[?&]channel_id=([0-9]+)', 1) IS NOT NULL OR LOWER(channel) IN ('apple', 'google');

-- q22: the folders in a bid's address
SELECT auction, price, SPLIT_INDEX(url, '/', 3) AS outermost, SPLIT_INDEX(url, '/', 4) AS middle, SPLIT_INDEX(url, '/', 5) AS innermost
FROM bid;

-- q23: bids with their bidder, and the auctions that the bidder has opened
SELECT b.price, p.name, a.item, a.id FROM bid b JOIN person p ON p.id = b.bidder JOIN auction a ON a.seller = b.bidder;
