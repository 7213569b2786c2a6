-- Cascades through several tables, onto keys, onto a table with no key, and mixed with rows that
-- take the place of the deleted ones within one transaction.
-- MySQL 9.6 cascades outside InnoDB, and refuses the move of a key with grandchildren.
-- @needs mysql<9.6 mariadb
-- @replayed
-- @also small-chunks
CREATE TABLE top (id INT PRIMARY KEY, code INT NOT NULL, UNIQUE KEY (code));
CREATE TABLE mid (top INT, n INT, PRIMARY KEY (top, n), FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE leaf (id INT PRIMARY KEY, top INT, n INT, FOREIGN KEY (top, n) REFERENCES mid (top, n) ON DELETE SET NULL ON UPDATE CASCADE);
CREATE TABLE notes (code INT, body TEXT, FOREIGN KEY (code) REFERENCES top (code) ON DELETE CASCADE ON UPDATE SET NULL);
INSERT INTO top VALUES (1, 10), (2, 20), (3, 30), (4, 40), (5, 50);
INSERT INTO mid SELECT id, 1 FROM top UNION ALL SELECT id, 2 FROM top;
INSERT INTO leaf SELECT top * 10 + n, top, n FROM mid;
INSERT INTO notes SELECT code, 'same' FROM top UNION ALL SELECT code, 'same' FROM top;
-- @cut
BEGIN;
DELETE FROM top WHERE id = 1;
INSERT INTO top VALUES (1, 10);
INSERT INTO mid VALUES (1, 1);
INSERT INTO leaf VALUES (13, 1, 1);
UPDATE top SET id = 6 WHERE id = 2;
UPDATE top SET id = 2 WHERE id = 3;
DELETE FROM mid WHERE top = 6 AND n = 1;
UPDATE top SET code = 41 WHERE id = 4;
DELETE FROM notes WHERE code IS NULL LIMIT 1;
COMMIT;
-- @cut
SET binlog_row_image = MINIMAL;
DELETE FROM top WHERE id = 5;
SET foreign_key_checks = 0;
DELETE FROM top WHERE id = 2;
-- @expect SELECT id, top FROM leaf WHERE top IS NOT NULL => 13|1; 22|6; 31|2; 32|2; 41|4; 42|4
-- @expect SELECT code, count(*) FROM notes GROUP BY code => 20|2; 30|2; NULL|1
