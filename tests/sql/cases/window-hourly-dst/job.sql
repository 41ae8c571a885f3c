-- Short windows on TIMESTAMP_LTZ, where the clocks skip an hour and where they repeat one.
SET 'table.local-time-zone' = 'America/New_York';

CREATE TABLE events (
  k STRING,
  n INT,
  epoch_ms BIGINT,
  ts AS TO_TIMESTAMP_LTZ(epoch_ms, 3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT 'T' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '30' MINUTE))
GROUP BY window_start, window_end, window_time
UNION ALL
SELECT 'H' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time, SUM(n) AS total
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '2' HOUR))
GROUP BY window_start, window_end, window_time
UNION ALL
SELECT 'C' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  CAST(window_time AS STRING) AS at_time, SUM(n) AS total
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '4' HOUR))
GROUP BY window_start, window_end, window_time;
