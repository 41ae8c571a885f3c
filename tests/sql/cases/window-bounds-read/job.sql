-- A filter and an aggregate that read the bounds of each window.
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
  MAX(TIMESTAMPDIFF(SECOND, window_start, ts)) AS latest
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE))
WHERE MINUTE(window_start) <> 0
GROUP BY k, window_start, window_end;
