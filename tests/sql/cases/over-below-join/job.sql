-- Below a join too, a frame on processing time ends with its own row.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  x DOUBLE,
  s STRING,
  ts TIMESTAMP(3),
  arrival AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT a.id, c.so_far, b.recent
FROM t AS a
JOIN (SELECT id, COUNT(*) OVER (PARTITION BY k ORDER BY arrival) AS so_far FROM t) AS c ON a.id = c.id
JOIN (
  SELECT id, COLLECT(s) OVER (PARTITION BY k ORDER BY arrival ROWS 2 PRECEDING) AS recent FROM t
) AS b ON a.id = b.id;
