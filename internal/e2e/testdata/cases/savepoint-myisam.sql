-- A rollback undoes InnoDB's rows only.
-- MySQL 9 has GTIDs on by default, and then refuses such transactions.
-- @needs mysql<9 mariadb
-- @replayed
CREATE TABLE inno (id INT PRIMARY KEY); CREATE TABLE isam (id INT PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE heap (v INT) ENGINE = MyISAM;
INSERT INTO heap VALUES (0), (0);
-- @cut
BEGIN; INSERT INTO inno VALUES (1); SAVEPOINT s; INSERT INTO inno VALUES (2); INSERT INTO isam VALUES (2); ROLLBACK TO s; INSERT INTO inno VALUES (3); COMMIT;
BEGIN; INSERT INTO inno VALUES (4); INSERT INTO heap VALUES (4); DELETE FROM heap WHERE v = 0 LIMIT 1; ROLLBACK;
-- @expect SELECT id FROM inno => 1; 3
-- @expect SELECT id FROM isam => 2
-- @expect SELECT v FROM heap => 0; 4
