-- Greedy, reluctant, optional and counted variables.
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

SELECT 'greedy' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B* C)
  DEFINE B AS price > 16, C AS price < 20
)
UNION ALL
SELECT 'reluctant' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B*? C)
  DEFINE B AS price > 16, C AS price < 20
)
UNION ALL
SELECT 'optional' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (A B? C)
  DEFINE A AS price < 20, B AS price > 18, C AS price > 20
)
UNION ALL
SELECT 'exact' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (B{2} C)
  DEFINE B AS price > 16
)
UNION ALL
SELECT 'between' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (A B{1,2} C)
  DEFINE B AS price > 16
)
UNION ALL
SELECT 'at least' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (B{2,} C)
  DEFINE B AS price > 16
)
UNION ALL
SELECT 'reluctant end' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B{2,3}?)
  DEFINE B AS price > 16
)
UNION ALL
SELECT 'optional end' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  PATTERN (A B?)
  DEFINE A AS price > 20, B AS price > 20
)
UNION ALL
SELECT 'greedy then counted' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(id) AS x, COUNT(B.id) AS y, LAST(id) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (B+ C{0,2} D)
  DEFINE B AS price > 16, C AS price < 16
);
