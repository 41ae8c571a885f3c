-- With no key, a window that has no rows gives no result, and nor does one whose rows are filtered out.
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

SELECT CAST(window_start AS STRING) AS since, COUNT(*) AS rows_, SUM(n) FILTER (WHERE k = 'a') AS sum_a,
  FIRST_VALUE(s) AS first_s, LAST_VALUE(s) AS last_s, LISTAGG(s) AS all_s
FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE id <> 14
GROUP BY window_start, window_end;
