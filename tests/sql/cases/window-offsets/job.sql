-- Offsets of either sign, NULL keys, and no row for an empty window.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE events (
  k STRING,
  n INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' HOUR
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT 't+' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '20' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 't-' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '2' MINUTE, INTERVAL '-15' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'h+' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE, INTERVAL '10' SECOND))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'c-' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '3' MINUTE, INTERVAL '-40' SECOND))
GROUP BY k, window_start, window_end;
