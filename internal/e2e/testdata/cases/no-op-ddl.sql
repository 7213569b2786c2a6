-- DDL that the server logs although it changes nothing. Expected: (1,1), (2,2), in the first shape.
-- @replayed
CREATE TABLE same (id INT PRIMARY KEY, v INT); INSERT INTO same VALUES (1,1);
-- @cut
CREATE TABLE IF NOT EXISTS same (other TEXT); DROP TABLE IF EXISTS never_was;
ANALYZE TABLE same; OPTIMIZE TABLE same; ALTER TABLE same COMMENT 'drop table same'; CREATE VIEW v AS SELECT id FROM same;
INSERT INTO same VALUES (2,2);
-- @expect SELECT * FROM same => 1|1; 2|2
