-- SESSION by two keys, which GROUP BY lists in another order.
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

SELECT k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends, COUNT(*) AS c
FROM TABLE(SESSION(TABLE events PARTITION BY (k, n), DESCRIPTOR(ts), INTERVAL '2' MINUTE))
GROUP BY n, k, window_start, window_end;
