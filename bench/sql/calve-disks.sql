SET 'state.backend.rocksdb.localdir' = '$directories';
SET 'state.shards' = '2';
SET 'execution.checkpointing.interval' = '$interval';

CREATE TEMPORARY TABLE numbers (n BIGINT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000000000',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '1000000000'
);
CREATE TEMPORARY TABLE shown (latest BIGINT, visits BIGINT, total BIGINT, note STRING)
WITH ('connector' = 'print');

INSERT INTO shown
SELECT MAX(n), COUNT(*), SUM(n), MAX($note)
FROM numbers
GROUP BY n * $stride % $keys
HAVING MAX(n) % $shown_one_in = 0;
