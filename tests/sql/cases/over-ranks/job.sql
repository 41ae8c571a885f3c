-- RANK and DENSE_RANK on event time, then ROW_NUMBER over their result.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  s STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT id, rank_, dense, ROW_NUMBER() OVER (PARTITION BY dense ORDER BY ts) AS arrival
FROM (
  SELECT id, ts, RANK() OVER (PARTITION BY k ORDER BY ts) AS rank_, DENSE_RANK() OVER (PARTITION BY k ORDER BY ts) AS dense
  FROM t);
