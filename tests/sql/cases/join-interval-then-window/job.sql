-- A window over an outer interval join loses none of the rows that the join held back.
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

CREATE VIEW answered AS
SELECT a.ts, b.id FROM asks AS a LEFT JOIN bids AS b
  ON a.item = b.item AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE;

SELECT CAST(window_start AS STRING) AS starts, COUNT(*) AS pairs, COUNT(id) AS bids
FROM TABLE(TUMBLE(TABLE answered, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
