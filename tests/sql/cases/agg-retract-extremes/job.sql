-- MIN and MAX of each kind of value, when the best is taken back or has a copy.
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

SELECT k, MIN(n) AS min_n, MAX(n) AS max_n, MIN(x) AS min_x, MAX(x) AS max_x, MIN(s) AS min_s, MAX(s) AS max_s,
  CAST(MIN(d) AS STRING) AS min_d, CAST(MAX(d) AS STRING) AS max_d, MIN(n > 4) AS all_large, MAX(n > 15) AS any_huge,
  MAX(n) FILTER (WHERE x < 5) AS max_some
FROM t
GROUP BY k;
