-- ROLLUP within each window, and SELECT DISTINCT.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE events (
  k STRING,
  n INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  GROUPING(k) AS is_total, SUM(n) AS total
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '2' MINUTE, INTERVAL '4' MINUTE))
GROUP BY window_start, window_end, ROLLUP (k)
UNION ALL
SELECT k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends, -1, -1
FROM (SELECT DISTINCT k, window_start, window_end FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '5' MINUTE)));
