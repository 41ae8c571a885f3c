-- Temporal joins with a further condition, a NULL key, and versions at the very time of a row.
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

CREATE TABLE prices (
  item STRING,
  price INT,
  ts TIMESTAMP(3),
  PRIMARY KEY (item) NOT ENFORCED,
  WATERMARK FOR ts AS ts - INTERVAL '10' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'prices.jsonl',
  'format' = 'debezium-json'
);

SELECT 'inner' AS kind, a.id, p.price FROM asks AS a
INNER JOIN prices FOR SYSTEM_TIME AS OF a.ts AS p ON a.item = p.item AND p.price <> a.id - 2
UNION ALL
SELECT 'left' AS kind, a.id, p.price FROM asks AS a
LEFT JOIN prices FOR SYSTEM_TIME AS OF a.ts AS p ON a.item = p.item AND p.price <> a.id - 2;
