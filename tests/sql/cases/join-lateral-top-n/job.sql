-- A lateral subquery with ORDER BY and LIMIT, over an aggregate of each person's last place.
CREATE TABLE people (id INT, city STRING, state STRING, arrived AS PROCTIME())
WITH ('connector' = 'filesystem', 'path' = 'input.jsonl', 'format' = 'json');

CREATE TEMPORARY VIEW cities AS
SELECT city, state, COUNT(*) AS population
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY arrived DESC) AS rn FROM people)
WHERE rn = 1
GROUP BY city, state;

SELECT state, city, population
FROM (SELECT DISTINCT state FROM cities) AS states,
  LATERAL (
    SELECT city, population FROM cities WHERE state = states.state
    ORDER BY population DESC LIMIT 2);
