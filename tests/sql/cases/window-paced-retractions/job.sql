-- Updates, copied into each of many windows.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE events (
  k STRING,
  n INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'debezium-json'
);

SELECT k, CAST(window_start AS STRING) AS starts, COUNT(*) AS c, MAX(n) AS most
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '3' MINUTE))
WHERE ts < window_end - INTERVAL '30' SECOND
GROUP BY k, window_start, window_end;
