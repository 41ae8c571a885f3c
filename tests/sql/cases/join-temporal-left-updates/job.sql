-- Updates and deletes on the left of a temporal join, also to an earlier time and another key.
CREATE TABLE orders (
  id INT PRIMARY KEY NOT ENFORCED,
  currency STRING,
  amount INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'orders.jsonl', 'format' = 'debezium-json');

CREATE TABLE rates (
  currency STRING PRIMARY KEY NOT ENFORCED,
  rate INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'rates.jsonl', 'format' = 'debezium-json');

SELECT 'inner' AS query, o.id, o.amount * r.rate AS price
FROM orders AS o JOIN rates FOR SYSTEM_TIME AS OF o.ts AS r ON o.currency = r.currency
UNION ALL
SELECT 'left', o.id, o.amount * r.rate
FROM orders AS o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts AS r ON o.currency = r.currency;
