-- COLLECT and PERCENTILE over updates, with a NULL key and a group of NULLs.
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

SELECT k, JSON_STRING(COLLECT(s)) AS names, JSON_STRING(COLLECT(DISTINCT s)) AS once,
  COLLECT(s) FILTER (WHERE n > 100) AS nothing,
  PERCENTILE(n, 0.5) AS median, PERCENTILE(x, 0.25) AS quartile, PERCENTILE(n, 1) AS most
FROM t
GROUP BY k;
