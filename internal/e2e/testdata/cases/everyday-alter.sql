-- What migrations do all the time, across a stop. None of it may cost a copy.
-- @replayed
CREATE TABLE m (id INT PRIMARY KEY, a SMALLINT, b VARCHAR(5), c DECIMAL(6,2), e ENUM('x','y'), gone INT);
CREATE TABLE k (a INT, b VARCHAR(5));
INSERT INTO m VALUES (1, 1, 'one', 1.25, 'y', 9); INSERT INTO k VALUES (1, 'one'), (1, 'one');
-- @cut
-- @stop
ALTER TABLE m ADD d DATE NOT NULL DEFAULT '2020-02-29' FIRST, ADD f VARCHAR(3) NOT NULL AFTER a;
INSERT INTO m VALUES ('2021-01-01', 2, 2, 'f', 'two', 2.5, 'x', 8);
ALTER TABLE m MODIFY id BIGINT, MODIFY a INT, MODIFY b VARCHAR(50) FIRST, MODIFY c DECIMAL(9,2), MODIFY e ENUM('x','y','z');
UPDATE m SET id = 1 << 40, a = 70000, e = 'z' WHERE id = 2;
/* note */ ALTER TABLE m DROP gone, CHANGE a b INT, CHANGE b a VARCHAR(50) /*!50100 , ADD INDEX (c) */, COMMENT 'drop table m';
SET sql_mode = 'ANSI_QUOTES'; ALTER TABLE "k" ADD "z" INT8 DEFAULT 7, DROP "a";
SET NAMES latin1; ALTER TABLE k ADD l VARCHAR(4) DEFAULT 'é';
DELETE FROM k LIMIT 1;
-- @start
-- @cut
UPDATE m SET b = b + 1;
-- @expect SELECT id, a, b, d, f, e FROM m => 1|one|2|2020-02-29||y; 1099511627776|two|70001|2021-01-01|f|z
-- @expect SELECT b, z, l FROM k => one|7|Ã©
