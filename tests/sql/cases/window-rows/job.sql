-- With no aggregate, each row comes once for each of its windows.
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

SELECT 'T' AS form, k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
UNION ALL
SELECT 'H' AS form, k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '2' MINUTE, INTERVAL '3' MINUTE))
UNION ALL
SELECT 'C' AS form, k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE))
UNION ALL
SELECT 'S' AS form, k, n, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time
FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '40' SECOND));
