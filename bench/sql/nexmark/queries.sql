-- Flink cannot run q6, q14 needs a Java function, and both are left out.

-- q0: every bid.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING)
  $sink;
INSERT INTO sink
SELECT auction, bidder, price, ts, extra FROM bid;

-- q1: prices in another currency.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price DECIMAL(23,3), ts TIMESTAMP(3), extra
  STRING) $sink;
INSERT INTO sink
SELECT auction, bidder, price * 0.908, ts, extra FROM bid;

-- q2: the bids on a few auctions.
CREATE TABLE sink (auction BIGINT, price BIGINT) $sink;
INSERT INTO sink
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- q3: who in three states sells in one category.
CREATE TABLE sink (name STRING, city STRING, state STRING, id BIGINT) $sink;
INSERT INTO sink
SELECT p.name, p.city, p.state, a.id
FROM auction AS a JOIN person AS p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4: the mean winning price of each category.
CREATE TABLE sink (category BIGINT, price BIGINT) $sink;
INSERT INTO sink
SELECT category, AVG(best) FROM (
  SELECT a.category, MAX(b.price) AS best
  FROM auction AS a JOIN bid AS b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
  GROUP BY a.id, a.category
) GROUP BY category;

-- q5: the auctions with the most bids in the last ten seconds, every two.
CREATE TABLE sink (auction BIGINT, bids BIGINT) $sink;
INSERT INTO sink
WITH counts AS (
  SELECT auction, window_start, window_end, COUNT(*) AS bids
  FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY auction, window_start, window_end
), peaks AS (
  SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end
)
SELECT c.auction, c.bids FROM counts AS c JOIN peaks AS p
ON c.window_start = p.window_start AND c.window_end = p.window_end AND c.bids >= p.most;

-- q7: the highest bid of each ten seconds.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING)
  $sink;
INSERT INTO sink
SELECT b.auction, b.bidder, b.price, b.ts, b.extra
FROM bid AS b JOIN (
  SELECT window_end, MAX(price) AS best
  FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
) AS w ON b.price = w.best AND b.ts BETWEEN w.window_end - INTERVAL '10' SECOND AND w.window_end;

-- q8: who opened an auction in the ten seconds in which they joined.
CREATE TABLE sink (id BIGINT, name STRING, starts TIMESTAMP(3)) $sink;
INSERT INTO sink
WITH newcomers AS (
  SELECT id, name, window_start, window_end
  FROM TABLE(TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY id, name, window_start, window_end
), sellers AS (
  SELECT seller, window_start, window_end
  FROM TABLE(TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY seller, window_start, window_end
)
SELECT n.id, n.name, n.window_start FROM newcomers AS n JOIN sellers AS s
ON n.id = s.seller AND n.window_start = s.window_start AND n.window_end = s.window_end;

-- q9: each auction with its winning bid.
CREATE TABLE sink (id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  opened TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, auction_extra STRING,
  auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING) $sink;
INSERT INTO sink
SELECT id, itemName, description, initialBid, reserve, opened, expires, seller, category,
  auction_extra, auction, bidder, price, ts, extra
FROM (
  SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller,
    a.category, a.extra AS auction_extra, b.auction, b.bidder, b.price, b.ts, b.extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
  FROM auction AS a JOIN bid AS b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
) WHERE place <= 1;

-- q10: every bid, to CSV files in a folder for each minute.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING, dt
  STRING, hm STRING) $sink;
INSERT INTO sink
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH:mm')
FROM bid;

-- q11: the bids in each session of a bidder.
CREATE TABLE sink (bidder BIGINT, bids BIGINT, starts TIMESTAMP(3), ends TIMESTAMP(3)) $sink;
INSERT INTO sink
SELECT bidder, COUNT(*),
  SESSION_START(ts, INTERVAL '10' SECOND), SESSION_END(ts, INTERVAL '10' SECOND)
FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND);

-- q12: each bidder's bids in ten seconds of processing time.
CREATE TABLE sink (bidder BIGINT, bids BIGINT, starts TIMESTAMP(3), ends TIMESTAMP(3)) $sink;
INSERT INTO sink
SELECT bidder, COUNT(*), window_start, window_end
FROM TABLE(TUMBLE(TABLE clocked_bid, DESCRIPTOR(arrival), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;

-- q13: bids with a value from a file.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), label STRING)
  $sink;
INSERT INTO sink
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM clocked_bid AS b JOIN labels FOR SYSTEM_TIME AS OF b.arrival AS s
ON MOD(b.auction, 10000) = s.id;

-- q15: each day's bids, bidders and auctions, in all and in three ranges of price.
CREATE TABLE sink (dt STRING, bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT, auctions BIGINT,
  low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT) $sink;
INSERT INTO sink
SELECT DATE_FORMAT(ts, 'yyyy-MM-dd'),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 100000),
  COUNT(*) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(*) FILTER (WHERE price >= 10000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 100000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 100000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000000)
FROM bid GROUP BY DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q16: the same for each channel.
CREATE TABLE sink (channel STRING, dt STRING, latest STRING, bids BIGINT, low_bids BIGINT,
  middle_bids BIGINT, high_bids BIGINT, bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT,
  high_bidders BIGINT, auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions
  BIGINT) $sink;
INSERT INTO sink
SELECT channel, DATE_FORMAT(ts, 'yyyy-MM-dd'), MAX(DATE_FORMAT(ts, 'HH:mm')),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 100000),
  COUNT(*) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(*) FILTER (WHERE price >= 10000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 100000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 100000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000000)
FROM bid GROUP BY channel, DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q17: each auction's bids and prices for each day.
CREATE TABLE sink (auction BIGINT, dt STRING, bids BIGINT, low_bids BIGINT, middle_bids BIGINT,
  high_bids BIGINT, lowest BIGINT, highest BIGINT, mean BIGINT, total BIGINT) $sink;
INSERT INTO sink
SELECT auction, DATE_FORMAT(ts, 'yyyy-MM-dd'),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 100000),
  COUNT(*) FILTER (WHERE price >= 100000 AND price < 10000000),
  COUNT(*) FILTER (WHERE price >= 10000000),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM bid GROUP BY auction, DATE_FORMAT(ts, 'yyyy-MM-dd');

-- q18: each bidder's last bid on each auction.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts
  TIMESTAMP(3), extra STRING) $sink;
INSERT INTO sink
SELECT auction, bidder, price, channel, url, ts, extra FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM bid
) WHERE place <= 1;

-- q19: each auction's ten highest bids, numbered.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts
  TIMESTAMP(3), extra STRING, place BIGINT) $sink;
INSERT INTO sink
SELECT * FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid
) WHERE place <= 10;

-- q20: the bids of one category, each with its auction.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts
  TIMESTAMP(3), extra STRING, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  opened TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, auction_extra STRING)
  $sink;
INSERT INTO sink
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra,
  a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller,
  a.category, a.extra AS auction_extra
FROM bid AS b JOIN auction AS a ON a.id = b.auction WHERE a.category = 10;

-- q21: bids with the number of their channel.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, channel_id STRING)
  $sink;
INSERT INTO sink
SELECT auction, bidder, price, channel,
  CASE LOWER(channel)
    WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
    ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END
FROM bid
WHERE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL
  OR LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu');

-- q22: bids with the folders of their URL.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, dir1 STRING, dir2
  STRING, dir3 STRING) $sink;
INSERT INTO sink
SELECT auction, bidder, price, channel,
  SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
FROM bid;

-- q23: each bid with its bidder, and with each auction of that bidder.
CREATE TABLE sink (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts
  TIMESTAMP(3), extra STRING, name STRING, email STRING, card STRING, city STRING, state STRING,
  joined TIMESTAMP(3), person_extra STRING, item STRING, description STRING, initial_bid BIGINT,
  reserve BIGINT, opened TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT,
  auction_extra STRING) $sink;
INSERT INTO sink
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra,
  p.name, p.emailAddress, p.creditCard, p.city, p.state, p.ts AS joined, p.extra AS person_extra,
  a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller,
  a.category, a.extra AS auction_extra
FROM bid AS b JOIN person AS p ON p.id = b.bidder JOIN auction AS a ON a.seller = b.bidder;
