-- With late rows: interval, window and temporal joins.
CREATE TABLE events (
  id INT,
  k STRING,
  side STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json');

CREATE TEMPORARY VIEW lefts AS SELECT id, k, ts FROM events WHERE side = 'l';
CREATE TEMPORARY VIEW rights AS SELECT id, k, ts FROM events WHERE side = 'r';
CREATE TEMPORARY VIEW versions AS SELECT id, k, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS place FROM rights)
WHERE place = 1;

SELECT 'interval' AS what, l.id AS l, r.id AS r FROM lefts AS l INNER JOIN rights AS r
  ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL '3' SECOND AND l.ts + INTERVAL '4' SECOND
UNION ALL
SELECT 'full interval' AS what, l.id AS l, r.id AS r FROM lefts AS l FULL JOIN rights AS r
  ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL '3' SECOND AND l.ts + INTERVAL '4' SECOND
UNION ALL
SELECT 'window', l.id, r.id
FROM (SELECT * FROM TABLE(TUMBLE(TABLE lefts, DESCRIPTOR(ts), INTERVAL '10' SECOND))) AS l
INNER JOIN (SELECT * FROM TABLE(TUMBLE(TABLE rights, DESCRIPTOR(ts), INTERVAL '10' SECOND))) AS r
  ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end
UNION ALL
SELECT 'full window', l.id, r.id
FROM (SELECT * FROM TABLE(TUMBLE(TABLE lefts, DESCRIPTOR(ts), INTERVAL '10' SECOND))) AS l
FULL JOIN (SELECT * FROM TABLE(TUMBLE(TABLE rights, DESCRIPTOR(ts), INTERVAL '10' SECOND))) AS r
  ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end
UNION ALL
SELECT 'temporal', l.id, r.id
FROM lefts AS l INNER JOIN versions FOR SYSTEM_TIME AS OF l.ts AS r ON l.k = r.k
UNION ALL
SELECT 'left temporal', l.id, r.id
FROM lefts AS l LEFT JOIN versions FOR SYSTEM_TIME AS OF l.ts AS r ON l.k = r.k;
