-- Outer window joins with NULL keys, and windows that are empty on one side or both.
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

CREATE VIEW a AS
SELECT * FROM TABLE(TUMBLE(TABLE asks, DESCRIPTOR(ts), INTERVAL '1' MINUTE));

CREATE VIEW b AS
SELECT * FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' MINUTE));

SELECT 'left' AS kind, a.id AS ask, b.id AS bid FROM a LEFT JOIN b
  ON a.item = b.item AND a.id + b.id <> 14
  AND a.window_start = b.window_start AND a.window_end = b.window_end
UNION ALL
SELECT 'right' AS kind, a.id AS ask, b.id AS bid FROM a RIGHT JOIN b
  ON a.item = b.item AND a.id + b.id <> 14
  AND a.window_start = b.window_start AND a.window_end = b.window_end
UNION ALL
SELECT 'full' AS kind, a.id AS ask, b.id AS bid FROM a FULL JOIN b
  ON a.item = b.item AND a.id + b.id <> 14
  AND a.window_start = b.window_start AND a.window_end = b.window_end;
