-- An aggregate over the updates of another, with DISTINCT and FILTER over inserts below.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE t (
  id INT,
  k STRING,
  n INT,
  s STRING
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT ks, COUNT(*) AS words, AVG(most) AS mean, MIN(most) AS least, SUM(small) AS small, MAX(s) AS last_word
FROM (
  SELECT s, MAX(n) AS most, COUNT(DISTINCT k) AS ks, COUNT(DISTINCT n) FILTER (WHERE n < 5) + COUNT(DISTINCT n) AS small
  FROM t GROUP BY s)
GROUP BY ks;
