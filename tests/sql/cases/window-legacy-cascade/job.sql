-- TUMBLE_ROWTIME and SESSION_ROWTIME as the time of a second window.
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

SELECT 'T' AS form, k, CAST(TUMBLE_START(closed, INTERVAL '2' MINUTE) AS STRING) AS starts,
  CAST(TUMBLE_END(closed, INTERVAL '2' MINUTE) AS STRING) AS ends, SUM(n) AS total
FROM (SELECT k, TUMBLE_ROWTIME(ts, INTERVAL '1' MINUTE) AS closed, MAX(n) AS n
  FROM events GROUP BY k, TUMBLE(ts, INTERVAL '1' MINUTE))
GROUP BY TUMBLE(closed, INTERVAL '2' MINUTE), k
UNION ALL
SELECT 'S' AS form, k, CAST(TUMBLE_START(closed, INTERVAL '1' MINUTE) AS STRING) AS starts,
  CAST(TUMBLE_END(closed, INTERVAL '1' MINUTE) AS STRING) AS ends, SUM(n) AS total
FROM (SELECT k, SESSION_ROWTIME(ts, INTERVAL '30' SECOND) AS closed, MAX(n) AS n
  FROM events GROUP BY k, SESSION(ts, INTERVAL '30' SECOND))
GROUP BY TUMBLE(closed, INTERVAL '1' MINUTE), k;
