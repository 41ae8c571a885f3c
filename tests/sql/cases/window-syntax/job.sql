-- Named arguments, no TABLE(...), and a view, a WITH query and a subquery as data.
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

CREATE TEMPORARY VIEW doubled AS SELECT ts AS seen, n * 2 AS n, UPPER(k) AS k FROM events;

WITH odd AS (SELECT * FROM events WHERE MOD(n, 2) = 1)
SELECT 'name' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(HOP(DATA => TABLE events, TIMECOL => DESCRIPTOR(ts),
  SLIDE => INTERVAL '2' MINUTE, SIZE => INTERVAL '4' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'bare' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '5' MINUTE)
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'view' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(CUMULATE(TABLE doubled, DESCRIPTOR(seen), INTERVAL '5' MINUTE, INTERVAL '10' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'with' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(TUMBLE(TABLE odd, DESCRIPTOR(ts), INTERVAL '5' MINUTE))
GROUP BY k, window_start, window_end
UNION ALL
SELECT 'from' AS form, k, CAST(window_start AS STRING) AS starts, CAST(window_end AS STRING) AS ends,
  COUNT(*) AS c, SUM(n) AS total
FROM TABLE(TUMBLE((SELECT * FROM events WHERE k <> 'a'), DESCRIPTOR(ts), INTERVAL '5' MINUTE))
GROUP BY k, window_start, window_end;
