-- LIMIT over updating rows keeps those that have stood longest.
-- Only as a stream: a changelog's final rows come in no order, so a query settles ties otherwise.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE bids (
  id INT,
  item STRING,
  price INT
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'debezium-json'
);

SELECT id, price FROM bids WHERE id > 0 LIMIT 3;
