-- On processing time, rows go as they came.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  s STRING,
  pt AS PROCTIME()
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT id, SUM(n) OVER w AS total, MAX(n) OVER w AS most, COUNT(DISTINCT s) OVER w AS words
FROM t
WINDOW w AS (PARTITION BY k ORDER BY pt ROWS BETWEEN 3 PRECEDING AND CURRENT ROW);
