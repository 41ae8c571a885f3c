-- Only as a stream: a column bounds the rank, and the first row of each partition decides.
CREATE TABLE bids (id INT, item STRING, price INT, lots INT)
WITH ('connector' = 'filesystem', 'path' = 'input.jsonl', 'format' = 'json');

SELECT 'shown' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= lots
UNION ALL
SELECT 'hidden' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) AS rn FROM bids)
WHERE lots >= rn
UNION ALL
SELECT 'updates' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM (
  SELECT MOD(id, 2) AS id, item, SUM(price) AS price, CHAR_LENGTH(item) AS lots
  FROM bids GROUP BY MOD(id, 2), item))
WHERE rn <= lots;
