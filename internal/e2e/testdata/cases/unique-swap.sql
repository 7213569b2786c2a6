-- Unique value swap. Expected: (1,20),(2,10), no unique violation.
-- @replayed
CREATE TABLE c28 (id INT PRIMARY KEY, seat INT UNIQUE); INSERT INTO c28 VALUES (1,10),(2,20);
-- @cut
BEGIN; UPDATE c28 SET seat=0 WHERE id=1; UPDATE c28 SET seat=10 WHERE id=2; UPDATE c28 SET seat=20 WHERE id=1; COMMIT;
-- @expect SELECT id, seat FROM c28 => 1|20; 2|10
