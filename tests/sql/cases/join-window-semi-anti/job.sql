-- Window joins written with EXISTS, NOT EXISTS, IN and NOT IN.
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

SELECT 'exists' AS kind, id FROM a WHERE EXISTS (
  SELECT * FROM b WHERE a.item = b.item AND a.window_start = b.window_start AND a.window_end = b.window_end)
UNION ALL
SELECT 'not exists', id FROM a WHERE NOT EXISTS (
  SELECT * FROM b WHERE a.item = b.item AND a.window_start = b.window_start AND a.window_end = b.window_end)
UNION ALL
SELECT 'in', id FROM a WHERE item IN (
  SELECT item FROM b WHERE a.window_start = b.window_start AND a.window_end = b.window_end)
UNION ALL
SELECT 'not in', id FROM a WHERE item NOT IN (
  SELECT item FROM b WHERE a.window_start = b.window_start AND a.window_end = b.window_end);
