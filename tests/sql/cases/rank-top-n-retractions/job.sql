-- Rows behind the top move up when those in it are deleted, changed or moved to another key.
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

SELECT 'shown' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= 2
UNION ALL
SELECT 'hidden' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= 2
UNION ALL
SELECT 'best' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn = 1
UNION ALL
SELECT 'range' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) AS rn FROM bids)
WHERE rn BETWEEN 2 AND 3
UNION ALL
SELECT 'many' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) AS rn FROM bids)
WHERE rn <= 300;
