-- Each run reads the whole file, and replaces the rows of the users in it.
SET 'execution.runtime-mode' = 'batch';

CREATE TABLE users_file (uid BIGINT, department STRING, tier STRING, country STRING)
WITH ('connector' = 'filesystem', 'path' = 'users.csv', 'format' = 'csv');

CREATE TABLE security.users (
  uid BIGINT, department STRING, tier STRING, country STRING,
  PRIMARY KEY (uid) NOT ENFORCED
);

INSERT INTO security.users SELECT * FROM users_file;
