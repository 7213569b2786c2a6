-- TRUNCATE. Expected: {2,3}, also when all three statements fall in one staging batch.
-- @replayed
CREATE TABLE c36 (id INT PRIMARY KEY);
INSERT INTO c36 VALUES (1),(2); TRUNCATE c36; INSERT INTO c36 VALUES (2),(3);
-- @expect SELECT id FROM c36 => 2; 3
