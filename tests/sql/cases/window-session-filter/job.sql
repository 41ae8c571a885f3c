-- A filter above SESSION does not split the sessions that it takes rows from.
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

SELECT k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends
FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '40' SECOND))
WHERE SECOND(ts) <> 20;
