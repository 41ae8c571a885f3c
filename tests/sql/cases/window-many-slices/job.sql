-- A HOP of twelve slices, and a CUMULATE of as many.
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

SELECT 'H' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, MIN(n) AS least
FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '4' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'C' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, MIN(n) AS least
FROM TABLE(CUMULATE(TABLE events, DESCRIPTOR(ts), INTERVAL '20' SECOND, INTERVAL '4' MINUTE))
GROUP BY k, window_start, window_end;
