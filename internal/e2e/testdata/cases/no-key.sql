-- No primary key. Expected: Two rows with b NULL, one with b='z'.
-- @replayed
CREATE TABLE c25 (a INT, b TEXT, j JSON);
INSERT INTO c25 VALUES (4,NULL,'[]'),(4,NULL,'[]'),(4,NULL,'[]'),(4,NULL,'[]');
-- @cut
DELETE FROM c25 LIMIT 1; UPDATE c25 SET b='z' LIMIT 1;
-- @expect SELECT a, b FROM c25 => 4|NULL; 4|NULL; 4|z
