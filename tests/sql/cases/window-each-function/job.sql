-- Each aggregate over slices, with NULL keys, windows of only NULLs, and empty windows.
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

SELECT k, CAST(window_start AS STRING) AS since, COUNT(*) AS rows_, COUNT(n) AS ns, COUNT(DISTINCT s) AS names,
  SUM(n) AS sum_n, AVG(n) AS avg_n, AVG(x) AS avg_x, MIN(s) AS least_s, MAX(x) AS most_x,
  ROUND(VAR_POP(x), 6) AS var_x, ROUND(STDDEV_SAMP(x), 6) AS dev_x, COLLECT(s) AS all_s,
  COLLECT(DISTINCT s) AS each_s, PERCENTILE(n, 0.5) AS median
FROM TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))
GROUP BY k, window_start, window_end;
