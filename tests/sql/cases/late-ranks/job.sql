-- With late rows: deduplication and Top-N, also by window, and a pattern.
CREATE TABLE events (
  id INT,
  k STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json');

SELECT 'first' AS what, k, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) AS place
  FROM events)
WHERE place = 1
UNION ALL
SELECT 'last' AS what, k, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place
  FROM events)
WHERE place = 1
UNION ALL
SELECT 'window first' AS what, k, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k, window_start, window_end ORDER BY ts) AS place
  FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND)))
WHERE place = 1
UNION ALL
SELECT 'window last' AS what, k, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k, window_start, window_end ORDER BY ts DESC) AS place
  FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND)))
WHERE place = 1
UNION ALL
SELECT 'window top' AS what, k, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k, window_start, window_end ORDER BY id DESC) AS place
  FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '10' SECOND)))
WHERE place <= 2
UNION ALL
SELECT 'pattern', k, ids FROM events MATCH_RECOGNIZE (
  PARTITION BY k ORDER BY ts MEASURES A.id * 100 + B.id AS ids
  AFTER MATCH SKIP TO NEXT ROW PATTERN (A B) DEFINE A AS A.id > 0);
