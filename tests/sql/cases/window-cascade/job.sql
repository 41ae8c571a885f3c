-- Windows over window_time, and a second aggregate within the same windows.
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

CREATE TEMPORARY VIEW minutes AS SELECT k, window_time AS closed, SUM(n) AS n
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY k, window_start, window_end, window_time;

CREATE TEMPORARY VIEW visits AS SELECT k, window_time AS closed, SUM(n) AS n
FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY k, window_start, window_end, window_time;

SELECT 'time' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(HOP(TABLE minutes, DESCRIPTOR(closed), INTERVAL '2' MINUTE, INTERVAL '4' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'same', CAST(NULL AS STRING), CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*), MAX(n)
FROM (SELECT k, window_start, window_end, SUM(n) AS n
  FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE))
  GROUP BY k, window_start, window_end)
GROUP BY window_start, window_end
UNION ALL
SELECT 'idle' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE visits, DESCRIPTOR(closed), INTERVAL '1' MINUTE))
GROUP BY k, window_start, window_end;
