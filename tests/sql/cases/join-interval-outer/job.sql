-- Outer interval joins with strict and shifted bounds, and NULL keys.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE asks (
  id INT,
  item STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'asks.jsonl',
  'format' = 'json'
);

CREATE TABLE bids (
  id INT,
  item STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'bids.jsonl',
  'format' = 'json'
);

SELECT 'left' AS kind, a.id AS ask, b.id AS bid FROM asks AS a LEFT JOIN bids AS b
  ON a.item = b.item AND b.ts > a.ts AND b.ts < a.ts + INTERVAL '10' SECOND
UNION ALL
SELECT 'right', a.id, b.id FROM asks AS a RIGHT JOIN bids AS b
  ON a.item = b.item AND a.ts BETWEEN b.ts + INTERVAL '1' SECOND AND b.ts + INTERVAL '1' MINUTE
UNION ALL
SELECT 'full', a.id, b.id FROM asks AS a FULL JOIN bids AS b
  ON a.item = b.item AND a.ts - INTERVAL '5' SECOND <= b.ts AND b.ts - INTERVAL '10' SECOND <= a.ts
  AND a.id + b.id <> 14;
