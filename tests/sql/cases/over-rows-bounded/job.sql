-- The last three rows of a partition; rows of one time go as they came.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  s STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT id, COUNT(*) OVER w AS rows_, SUM(n) OVER w AS total, AVG(n) OVER w AS mean, MIN(n) OVER w AS least,
  MAX(s) OVER w AS last_word, COUNT(DISTINCT s) OVER w AS words, VAR_POP(n) OVER w AS spread,
  FIRST_VALUE(s) OVER w AS first_s, LAST_VALUE(n) OVER w AS last_n, LISTAGG(s) OVER w AS listed
FROM t
WINDOW w AS (PARTITION BY k ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW);
