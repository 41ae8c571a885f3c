-- The spellings of a bound, ranges of ranks, NULLs, and ties, which the earlier row wins.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE bids (
  id INT,
  item STRING,
  price INT,
  ts TIMESTAMP(3),
  arrived AS PROCTIME(),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT 'shown' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= 3
UNION ALL
SELECT 'hidden' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn < 3
UNION ALL
SELECT 'flipped' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) AS rn FROM bids)
WHERE 3 >= rn
UNION ALL
SELECT 'nulls last' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price NULLS LAST, ts DESC) AS rn FROM bids)
WHERE rn <= 2
UNION ALL
SELECT 'range' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn BETWEEN 2 AND 4
UNION ALL
SELECT 'hidden range' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn > 1 AND rn <= 3
UNION ALL
SELECT 'second' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC NULLS FIRST) AS rn FROM bids)
WHERE rn = 2
UNION ALL
SELECT 'and more' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= 3 AND price > 9
UNION ALL
SELECT 'best' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price DESC, ts) AS rn FROM bids)
WHERE rn = 1
UNION ALL
SELECT 'latest two' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts DESC) AS rn FROM bids)
WHERE rn <= 2
UNION ALL
SELECT 'global' AS query, id, CAST(0 AS BIGINT) AS place
FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY price DESC) AS rn FROM bids)
WHERE rn <= 300
UNION ALL
SELECT 'qualify' AS query, id, CAST(0 AS BIGINT) AS place FROM bids
QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) <= 2;
