-- DISTINCT with several FILTERs over updates, under ROLLUP and HAVING.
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

SELECT k, GROUPING(k) AS is_total, COUNT(DISTINCT n) AS ns, COUNT(DISTINCT n) FILTER (WHERE x < 2) AS low,
  COUNT(DISTINCT n) FILTER (WHERE x >= 2) AS high, SUM(DISTINCT n) AS total, COUNT(DISTINCT s) AS words
FROM t
GROUP BY ROLLUP (k)
HAVING COUNT(*) > 1;
