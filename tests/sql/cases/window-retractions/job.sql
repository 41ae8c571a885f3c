-- Windows over a changelog: rows move between windows and keys, and one window is emptied.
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

SELECT 'T' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, MAX(n) AS most
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'H' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, MAX(n) AS most
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'C' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, MAX(n) AS most
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE))
GROUP BY k, window_start, window_end;
