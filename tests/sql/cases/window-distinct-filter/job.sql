-- DISTINCT, FILTER and HAVING, over windows that have no other key.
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

SELECT 'T' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(DISTINCT n) AS kinds, SUM(n) FILTER (WHERE n > 1) AS larger, MAX(k) AS last_key, AVG(n) AS mean
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '2' MINUTE))
GROUP BY window_start, window_end HAVING COUNT(*) > 1
UNION ALL
SELECT 'H' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(DISTINCT n) AS kinds, SUM(n) FILTER (WHERE n > 1) AS larger, MAX(k) AS last_key, AVG(n) AS mean
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '10' MINUTE))
GROUP BY window_start, window_end HAVING COUNT(*) > 1
UNION ALL
SELECT 'C' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(DISTINCT n) AS kinds, SUM(n) FILTER (WHERE n > 1) AS larger, MAX(k) AS last_key, AVG(n) AS mean
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '5' MINUTE))
GROUP BY window_start, window_end HAVING COUNT(*) > 1
UNION ALL
SELECT 'S' AS form, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(DISTINCT n) AS kinds, SUM(n) FILTER (WHERE n > 1) AS larger, MAX(k) AS last_key, AVG(n) AS mean
FROM TABLE(SESSION(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end HAVING COUNT(*) > 1;
