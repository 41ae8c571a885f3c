SET 'execution.checkpointing.interval' = '1 s';
SET 'dead-letter.table' = 'security.rejected';

CREATE TABLE incoming (
  event_id BIGINT, uid BIGINT, kind STRING, country STRING, passed BOOLEAN, ts TIMESTAMP(3)
) WITH (
  'connector' = 'filesystem',
  'path' = 'incoming',
  'format' = 'json',
  'source.monitor-interval' = '200 ms'
);

CREATE TABLE security.raw_events (
  event_id BIGINT, uid BIGINT, kind STRING, country STRING, passed BOOLEAN, ts TIMESTAMP(3)
) PARTITIONED BY (day(ts));

CREATE TABLE security.wide_events (
  event_id BIGINT, uid BIGINT, kind STRING, passed BOOLEAN, ts TIMESTAMP(3),
  department STRING, tier STRING, abroad BOOLEAN
) PARTITIONED BY (day(ts));

CREATE TEMPORARY VIEW landed AS
SELECT *, PROCTIME() AS arrival
FROM security.raw_events /*+ OPTIONS('streaming' = 'true', 'monitor-interval' = '200 ms') */;

INSERT INTO security.raw_events SELECT * FROM incoming;

-- An event of an unknown user is kept, with NULLs.
INSERT INTO security.wide_events
SELECT e.event_id, e.uid, e.kind, e.passed, e.ts, u.department, u.tier, e.country <> u.country
FROM landed AS e
LEFT JOIN security.users FOR SYSTEM_TIME AS OF e.arrival AS u ON u.uid = e.uid;
