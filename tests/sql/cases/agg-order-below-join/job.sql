-- Below a join too, an updated row goes to the end of its group.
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

SELECT a.k, a.last_s, b.rows_
FROM (SELECT k, LAST_VALUE(s) AS last_s FROM t GROUP BY k) AS a
JOIN (SELECT k, COUNT(*) AS rows_ FROM t GROUP BY k) AS b ON a.k = b.k;
