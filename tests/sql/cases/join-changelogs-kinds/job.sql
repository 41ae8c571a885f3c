-- Each kind of join over updates and deletes, with a key on one side and duplicates on the other.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE orders (
  id INT,
  item STRING,
  amount INT,
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'filesystem',
  'path' = 'orders.jsonl',
  'format' = 'debezium-json'
);

CREATE TABLE offers (
  code STRING,
  item AS NULLIF(code, '?'),
  least INT
) WITH (
  'connector' = 'filesystem',
  'path' = 'offers.jsonl',
  'format' = 'debezium-json'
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
