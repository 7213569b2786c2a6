-- A generated column follows its sources also where a partial image or a cascade leaves it out.
-- @replayed
CREATE TABLE g (id INT PRIMARY KEY, n INT, body TEXT, twice INT AS (n * 2) VIRTUAL, thrice INT AS (n * 3) STORED, label TEXT AS (CONCAT('n', n)) VIRTUAL);
INSERT INTO g (id, n) VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7), (8, 8), (9, 9);
-- @cut
SET binlog_row_image = MINIMAL;
UPDATE g SET n = 10 WHERE id = 1; INSERT INTO g (id, n) VALUES (2, 0) ON DUPLICATE KEY UPDATE n = 20; REPLACE INTO g (id, n) VALUES (3, 30);
UPDATE g SET body = 'x' WHERE id = 4; INSERT INTO g (id, n) VALUES (10, 100);
-- @cut
SET binlog_row_image = NOBLOB;
UPDATE g SET n = 50 WHERE id = 5; INSERT INTO g (id, n) VALUES (6, 0) ON DUPLICATE KEY UPDATE n = 60; REPLACE INTO g (id, n) VALUES (7, 70);
UPDATE g SET body = 'x' WHERE id = 8; INSERT INTO g (id, n) VALUES (11, 110);
-- @cut
UPDATE g SET n = 51 WHERE id = 5; INSERT INTO g (id, n) VALUES (6, 0) ON DUPLICATE KEY UPDATE n = 61; REPLACE INTO g (id, n) VALUES (7, 71);
-- @expect SELECT count(*) FROM g WHERE twice = n * 2 AND thrice = n * 3 AND label = 'n' || n => 11
