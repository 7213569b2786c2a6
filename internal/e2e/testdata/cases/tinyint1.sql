-- TINYINT(1) is not a boolean. Expected: smallint 0, 5, -128, NULL.
-- @replayed
CREATE TABLE c22 (id INT PRIMARY KEY, f TINYINT(1));
INSERT INTO c22 VALUES (1,0),(2,5),(3,-128),(4,NULL);
-- @expect SELECT f FROM c22 => 0; 5; -128; NULL
