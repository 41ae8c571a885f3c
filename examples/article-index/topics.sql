SET 'execution.checkpointing.interval' = '1 s';

CREATE TABLE news.topics (
  topic STRING, articles BIGINT, best_quality INT,
  PRIMARY KEY (topic) NOT ENFORCED
);

-- The index has a key, so it is read as changes: an article that moves leaves its old topic.
INSERT INTO news.topics
SELECT topic, COUNT(*), MAX(quality)
FROM news.article_index /*+ OPTIONS('streaming' = 'true', 'monitor-interval' = '200 ms') */
WHERE topic IS NOT NULL
GROUP BY topic;
