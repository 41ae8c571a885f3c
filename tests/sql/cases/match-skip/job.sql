-- Each way to go on after a match.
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

SELECT 'default' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
)
UNION ALL
SELECT 'past last row' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
)
UNION ALL
SELECT 'to next row' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP TO NEXT ROW
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
)
UNION ALL
SELECT 'to first b' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP TO FIRST B
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
)
UNION ALL
SELECT 'to last b' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP TO LAST B
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
)
UNION ALL
SELECT 'to c' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP TO C
  PATTERN (A B+ C)
  DEFINE B AS SUM(B.price) < 60
);
