-- Sums, means and spreads over updates, with a NULL key, a group that goes and one that comes back.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  x DOUBLE,
  d DECIMAL(8, 2),
  s STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'debezium-json'
);

SELECT k, COUNT(*) AS rows_, COUNT(n) AS ns, SUM(n) AS sum_n, AVG(n) AS avg_n, SUM(x) AS sum_x, AVG(x) AS avg_x,
  CAST(SUM(d) AS STRING) AS sum_d, CAST(AVG(d) AS STRING) AS avg_d,
  VAR_POP(n) AS var_n, STDDEV_SAMP(n) AS dev_n,
  ROUND(VAR_SAMP(x), 6) AS var_x, ROUND(STDDEV_POP(x), 6) AS dev_x
FROM t
GROUP BY k;
