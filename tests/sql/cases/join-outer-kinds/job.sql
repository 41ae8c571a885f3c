-- Each kind of join with a further condition, NULL keys and duplicate rows.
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

SELECT 'inner' AS kind, o.id, f.item, f.least FROM orders AS o INNER JOIN offers AS f
  ON o.item = f.item AND o.amount >= f.least
UNION ALL
SELECT 'left' AS kind, o.id, f.item, f.least FROM orders AS o LEFT JOIN offers AS f
  ON o.item = f.item AND o.amount >= f.least
UNION ALL
SELECT 'right' AS kind, o.id, f.item, f.least FROM orders AS o RIGHT JOIN offers AS f
  ON o.item = f.item AND o.amount >= f.least
UNION ALL
SELECT 'full' AS kind, o.id, f.item, f.least FROM orders AS o FULL JOIN offers AS f
  ON o.item = f.item AND o.amount >= f.least;
