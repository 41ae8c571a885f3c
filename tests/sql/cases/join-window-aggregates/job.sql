-- A window join of two hopping window aggregates.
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

SELECT a.item, CAST(a.window_end AS STRING) AS ends, a.n AS asks, b.n AS bids
FROM (
  SELECT item, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE asks, DESCRIPTOR(ts), INTERVAL '30' SECOND, INTERVAL '1' MINUTE))
  GROUP BY item, window_start, window_end
) AS a LEFT JOIN (
  SELECT item, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '30' SECOND, INTERVAL '1' MINUTE))
  GROUP BY item, window_start, window_end
) AS b
  ON a.item = b.item AND a.window_start = b.window_start AND a.window_end = b.window_end;
