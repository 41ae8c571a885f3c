-- Joins in which NULL keys match, and joins with no key.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE orders (
  id INT,
  item STRING,
  amount INT
) WITH (
  'connector' = 'filesystem',
  'path' = 'orders.jsonl',
  'format' = 'json'
);

CREATE TABLE offers (
  item STRING,
  least INT
) WITH (
  'connector' = 'filesystem',
  'path' = 'offers.jsonl',
  'format' = 'json'
);

SELECT 'nulls' AS kind, o.id, f.least FROM orders AS o FULL JOIN offers AS f
  ON o.item IS NOT DISTINCT FROM f.item
UNION ALL
SELECT 'less', o.id, f.least FROM orders AS o LEFT JOIN offers AS f ON o.amount < f.least;
