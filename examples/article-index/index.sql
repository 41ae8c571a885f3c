SET 'execution.checkpointing.interval' = '1 s';
SET 'dead-letter.table' = 'news.rejected'; -- Also takes rows that come after their window.

-- An article comes again each time that it is edited.
CREATE TABLE articles (
  article_id BIGINT, topic STRING, title STRING, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'articles',
  'format' = 'json',
  'source.monitor-interval' = '200 ms'
);

CREATE TABLE scores (
  article_id BIGINT, quality INT, ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH (
  'connector' = 'filesystem',
  'path' = 'scores',
  'format' = 'json',
  'source.monitor-interval' = '200 ms'
);

CREATE TABLE news.article_index (
  article_id BIGINT, topic STRING, title STRING, quality INT,
  first_seen TIMESTAMP(3), last_seen TIMESTAMP(3),
  PRIMARY KEY (article_id) NOT ENFORCED
);

CREATE TEMPORARY VIEW scored AS
SELECT a.article_id, a.topic, a.title, s.quality, a.ts
FROM TABLE(TUMBLE(TABLE articles, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) AS a
LEFT JOIN TABLE(TUMBLE(TABLE scores, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) AS s
ON a.article_id = s.article_id AND a.window_start = s.window_start AND a.window_end = s.window_end;

-- An edit that has no score of its own keeps the last one.
MERGE INTO news.article_index AS i USING scored AS s ON i.article_id = s.article_id
WHEN MATCHED AND s.ts >= i.last_seen THEN UPDATE SET
  topic = s.topic, title = s.title, quality = COALESCE(s.quality, i.quality), last_seen = s.ts
WHEN NOT MATCHED THEN INSERT VALUES (s.article_id, s.topic, s.title, s.quality, s.ts, s.ts);
