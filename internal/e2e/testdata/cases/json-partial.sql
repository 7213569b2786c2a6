-- Partial JSON updates. Expected: n=1, a=8, b=9, no c, pad intact.
-- @needs mysql>=8.0.3
-- @replayed
CREATE TABLE c11 (id INT PRIMARY KEY, n INT, j JSON);
INSERT INTO c11 VALUES (1,0,JSON_OBJECT('pad',REPEAT('x',500),'a',1,'b',2,'c',3));
-- @cut
SET SESSION binlog_row_value_options='PARTIAL_JSON';
UPDATE c11 SET n=1, j=JSON_REMOVE(JSON_SET(j,'$.a',8,'$.b',9),'$.c');
-- @expect SELECT n, j->'a', j->'b', j->'c', j->>'pad' = repeat('x', 500) FROM c11 => 1|8|9|NULL|t
