-- With late rows: each kind of frame.
CREATE TABLE events (
  id INT,
  k STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'events.jsonl', 'format' = 'json');

SELECT 'all rows' AS what, id, SUM(id) OVER (PARTITION BY k ORDER BY ts
  ROWS UNBOUNDED PRECEDING) AS ids FROM events
UNION ALL
SELECT 'all range' AS what, id, SUM(id) OVER (PARTITION BY k ORDER BY ts
  RANGE UNBOUNDED PRECEDING) AS ids FROM events
UNION ALL
SELECT 'rows' AS what, id, SUM(id) OVER (PARTITION BY k ORDER BY ts
  ROWS 2 PRECEDING) AS ids FROM events
UNION ALL
SELECT 'range' AS what, id, SUM(id) OVER (PARTITION BY k ORDER BY ts
  RANGE INTERVAL '25' SECOND PRECEDING) AS ids FROM events;
