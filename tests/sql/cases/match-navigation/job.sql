-- FIRST, LAST and PREV with offsets, and aggregates, in conditions and measures.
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

SELECT 'v shape' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES A.id AS x, LAST(DOWN.id) AS y, UP.id AS z
  AFTER MATCH SKIP TO LAST UP
  PATTERN (A DOWN+ UP)
  DEFINE DOWN AS (LAST(DOWN.price, 1) IS NULL AND DOWN.price < A.price)
    OR DOWN.price < LAST(DOWN.price, 1),
    UP AS UP.price > LAST(DOWN.price)
)
UNION ALL
SELECT 'offsets' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES FIRST(A.id, 1) AS x, LAST(A.id, 2) AS y, LAST(A.price + A.id, 5) AS z
  PATTERN (A{3} B)
  DEFINE B AS B.price > FIRST(A.price, 1)
)
UNION ALL
SELECT 'prev' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES A.id AS x, B.id AS y, C.id AS z
  PATTERN (A B C)
  DEFINE B AS price > PREV(price), C AS C.price > PREV(B.price, 0)
)
UNION ALL
SELECT 'average' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES AVG(A.price) AS x, MAX(A.price) - MIN(price) AS y, SUM(A.price * 2) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A+ B)
  DEFINE A AS AVG(A.price) < 18
)
UNION ALL
SELECT 'no rows' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES COALESCE(B.id, -1) AS x, SUM(B.price) AS y, CAST(COUNT(*) AS INT) AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B* C)
  DEFINE A AS price > 20, B AS price > 24
)
UNION ALL
SELECT 'no partition' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  ORDER BY ts, id DESC
  MEASURES A.id AS x, B.id AS y, 0 AS z
  AFTER MATCH SKIP PAST LAST ROW
  PATTERN (A B)
  DEFINE B AS B.symbol <> A.symbol
)
UNION ALL
SELECT 'secondary order' AS query, x, y, z FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts, price DESC
  MEASURES A.id AS x, B.id AS y, 0 AS z
  PATTERN (A B)
  DEFINE A AS price > 20, B AS B.price < A.price
);
