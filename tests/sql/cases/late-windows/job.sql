-- With late rows: each kind of window, in both syntaxes.
CREATE TABLE events (
  id INT,
  k STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json');

SELECT 'tumble' AS what, k, CAST(window_start AS STRING) AS since, CAST(window_end AS STRING) AS till,
  COUNT(*) AS n, SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'hop' AS what, k, CAST(window_start AS STRING) AS since, CAST(window_end AS STRING) AS till,
  COUNT(*) AS n, SUM(id) AS ids
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'cumulate' AS what, k, CAST(window_start AS STRING) AS since, CAST(window_end AS STRING) AS till,
  COUNT(*) AS n, SUM(id) AS ids
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '20' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'session' AS what, k, CAST(window_start AS STRING) AS since, CAST(window_end AS STRING) AS till,
  COUNT(*) AS n, SUM(id) AS ids
FROM TABLE(SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '3' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'old tumble', k, CAST(TUMBLE_START(ts, INTERVAL '10' SECOND) AS STRING),
  CAST(TUMBLE_END(ts, INTERVAL '10' SECOND) AS STRING), COUNT(*), SUM(id)
FROM events GROUP BY k, TUMBLE(ts, INTERVAL '10' SECOND)
UNION ALL
SELECT 'old hop', k, CAST(HOP_START(ts, INTERVAL '5' SECOND, INTERVAL '15' SECOND) AS STRING),
  CAST(HOP_END(ts, INTERVAL '5' SECOND, INTERVAL '15' SECOND) AS STRING), COUNT(*), SUM(id)
FROM events GROUP BY k, HOP(ts, INTERVAL '5' SECOND, INTERVAL '15' SECOND)
UNION ALL
SELECT 'old session', k, CAST(SESSION_START(ts, INTERVAL '3' SECOND) AS STRING),
  CAST(SESSION_END(ts, INTERVAL '3' SECOND) AS STRING), COUNT(*), SUM(id)
FROM events GROUP BY k, SESSION(ts, INTERVAL '3' SECOND);
