-- ORDER BY with LIMIT over appends and over an aggregate.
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

SELECT 'dearest' AS query, CAST(id AS BIGINT) AS n FROM (SELECT * FROM bids ORDER BY price DESC LIMIT 2)
UNION ALL
SELECT 'second page', CAST(id AS BIGINT) FROM (SELECT * FROM bids ORDER BY price, ts DESC LIMIT 3 OFFSET 3)
UNION ALL
SELECT 'first to arrive', CAST(id AS BIGINT) FROM (SELECT * FROM bids LIMIT 4)
UNION ALL
SELECT 'largest totals', CAST(total AS BIGINT)
FROM (SELECT item, SUM(price) AS total FROM bids GROUP BY item ORDER BY total DESC LIMIT 2);
