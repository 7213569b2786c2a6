-- A table that refers to itself loses whole subtrees.
-- @replayed
CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2), (4, 3), (5, NULL), (6, 5), (7, 7);
-- @cut
BEGIN; DELETE FROM tree WHERE id IN (2, 7); INSERT INTO tree VALUES (3, 6), (8, 3); COMMIT;
-- @expect SELECT id FROM tree => 1; 3; 5; 6; 8
