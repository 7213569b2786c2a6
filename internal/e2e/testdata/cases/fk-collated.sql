-- A child may spell its parent's key in any way that the collation holds equal, and in no other.
-- @replayed
CREATE TABLE parent (code VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, code VARCHAR(12) COLLATE utf8mb4_general_ci,
  FOREIGN KEY (code) REFERENCES parent (code) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO parent VALUES ('cafe'), ('ca-fe'), ('über'), ('tea');
INSERT INTO child VALUES (1, 'cafe'), (2, 'CAFE'), (3, 'café '), (4, 'ca-fe'), (5, 'UBER'), (6, 'Tea'), (7, 'tea');
CREATE TABLE pair (code VARCHAR(9) COLLATE utf8mb4_general_ci, n INT, PRIMARY KEY (code, n));
CREATE TABLE half (id INT PRIMARY KEY, code VARCHAR(9) COLLATE utf8mb4_general_ci, n INT, FOREIGN KEY (code, n) REFERENCES pair (code, n) ON UPDATE CASCADE);
INSERT INTO pair VALUES ('a', 1); INSERT INTO half VALUES (1, 'A', 1);
CREATE TABLE loose (code VARCHAR(9) COLLATE utf8mb4_general_ci, FOREIGN KEY (code) REFERENCES parent (code) ON UPDATE SET NULL);
INSERT INTO loose VALUES ('TEA');
-- @cut
UPDATE pair SET n = 2;
DELETE FROM parent WHERE code = 'cafe';
UPDATE parent SET code = 'over' WHERE code = 'über';
UPDATE parent SET code = 'TEA' WHERE code = 'tea';
-- @expect SELECT id, code FROM child => 4|ca-fe; 5|over; 6|TEA; 7|TEA
-- @expect [mysql<9.6 mariadb] SELECT code, n FROM half => A|2
-- @expect SELECT code FROM loose => NULL
