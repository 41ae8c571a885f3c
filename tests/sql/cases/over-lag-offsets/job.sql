-- LAG with offsets and defaults; a NULL value is not replaced by the default.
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

SELECT id, LAG(n) OVER w AS before_, LAG(n, 1, n + 100) OVER w AS or_default, LAG(s, 3, 'none') OVER w AS third, LAG(n, 0) OVER w AS own,
  LAG(n, 2, id) OVER w AS or_id
FROM t
WINDOW w AS (PARTITION BY k ORDER BY ts);
