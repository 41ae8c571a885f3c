-- Functions that follow the order of rows: a retraction removes the earliest copy of its value.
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

SELECT k, FIRST_VALUE(s) AS first_s, LAST_VALUE(s) AS last_s, FIRST_VALUE(n) AS first_n, LAST_VALUE(x) AS last_x,
  LISTAGG(s) AS listed, LISTAGG(s, ' / ') AS slashed, LISTAGG(DISTINCT s) AS once_each, ARRAY_AGG(n) AS gathered
FROM t
GROUP BY k;
