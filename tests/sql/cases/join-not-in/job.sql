-- NOT IN with a NULL on either side or an empty subquery, beside NOT EXISTS and IN.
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

SELECT 'not in' AS kind, id FROM orders WHERE item NOT IN (SELECT item FROM offers)
UNION ALL
SELECT 'not in few', id FROM orders WHERE item NOT IN (SELECT item FROM offers WHERE least > 2)
UNION ALL
SELECT 'not in none', id FROM orders WHERE item NOT IN (SELECT item FROM offers WHERE least > 99)
UNION ALL
SELECT 'not in own', id FROM orders AS o
WHERE amount NOT IN (SELECT least FROM offers AS f WHERE f.item = o.item)
UNION ALL
SELECT 'not exists', id FROM orders AS o
WHERE NOT EXISTS (SELECT 1 FROM offers AS f WHERE f.item = o.item AND f.least <= o.amount)
UNION ALL
SELECT 'in', id FROM orders WHERE item IN (SELECT item FROM offers);
