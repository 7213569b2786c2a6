-- Tables gain and lose their key, and change their character set, between writes.
-- @recopied
CREATE TABLE gains (a INT, b VARCHAR(5)); INSERT INTO gains VALUES (1, 'x'), (1, 'x'), (2, NULL);
CREATE TABLE loses (id INT PRIMARY KEY, b INT); INSERT INTO loses VALUES (1, 1), (2, 1);
CREATE TABLE sheds (id INT PRIMARY KEY, b INT); INSERT INTO sheds VALUES (1, 1), (2, 1);
CREATE TABLE texts (k VARCHAR(5) PRIMARY KEY, t TEXT) CHARACTER SET latin1; INSERT INTO texts VALUES ('é', 'ü');
-- @cut
ALTER TABLE gains ADD id INT AUTO_INCREMENT PRIMARY KEY FIRST; DELETE FROM gains WHERE id = 1;
ALTER TABLE loses DROP PRIMARY KEY, MODIFY id INT NULL; INSERT INTO loses VALUES (NULL, 2), (1, 1);
ALTER TABLE sheds DROP id; DELETE FROM sheds LIMIT 1;
ALTER TABLE texts CONVERT TO CHARACTER SET binary; UPDATE texts SET t = 'u';
-- @cut
DELETE FROM loses WHERE id = 1 LIMIT 1; UPDATE gains SET id = id + 10; INSERT INTO sheds VALUES (NULL); DELETE FROM texts;
-- @expect SELECT id FROM loses => 1; 2; NULL
