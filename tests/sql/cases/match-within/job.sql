-- WITHIN leaves out its last instant, and frees a match that an earlier start holds back.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE ticks (
  id INT,
  symbol STRING,
  price INT,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'input.jsonl',
  'format' = 'json'
);

SELECT 'six seconds' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (A B*? C) WITHIN INTERVAL '6' SECOND
  DEFINE C AS C.price > A.price + 5
)
UNION ALL
SELECT 'seven seconds' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B*? C) WITHIN INTERVAL '7' SECOND
  DEFINE C AS C.price > A.price + 5
)
UNION ALL
SELECT 'held back' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B*? C) WITHIN INTERVAL '50' SECOND
  DEFINE C AS C.price = A.price + 4
)
UNION ALL
SELECT 'never freed' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B*? C)
  DEFINE C AS C.price - 4 = A.price
);
