-- MATCH_ROWTIME is the event time of a window above.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE ticks (
  id INT,
  symbol STRING,
  price INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT symbol, CAST(TUMBLE_START(found, INTERVAL '10' SECOND) AS STRING) AS starts, COUNT(*) AS rises,
  MAX(rise) AS largest, CAST(MAX(found) AS STRING) AS latest
FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES B.price - A.price AS rise, MATCH_ROWTIME() AS found
  ONE ROW PER MATCH
  PATTERN (A B)
  DEFINE B AS B.price > A.price
) AS rises
GROUP BY symbol, TUMBLE(found, INTERVAL '10' SECOND);
