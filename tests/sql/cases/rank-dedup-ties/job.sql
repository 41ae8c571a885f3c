-- Deduplication on both kinds of time, with equal times and a NULL key.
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

SELECT 'first by event time' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts) AS rn FROM bids)
WHERE rn = 1
UNION ALL
SELECT 'last by event time' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts DESC) AS rn FROM bids)
WHERE rn <= 1
UNION ALL
SELECT 'first to arrive' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY arrived) AS rn FROM bids)
WHERE rn < 2
UNION ALL
SELECT 'last to arrive' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY arrived DESC) AS rn FROM bids)
WHERE 1 = rn
UNION ALL
SELECT 'first three to arrive' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY arrived) AS rn FROM bids)
WHERE rn <= 3
UNION ALL
SELECT 'last of all' AS query, id, rn AS place
FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY ts DESC) AS rn FROM bids)
WHERE rn = 1;
