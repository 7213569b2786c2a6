-- Geometry. Expected: The same EWKB from both paths; row 1 has SRID 4326, X=120, Y=10.
-- @replayed
CREATE TABLE c18 (id INT PRIMARY KEY, g GEOMETRY);
INSERT INTO c18 VALUES (1,ST_GeomFromText('POINT(10 120)',4326)),(2,ST_GeomFromText('LINESTRING(0 0,3 4)')),(3,NULL);
-- @expect [mysql>=8.0] SELECT g FROM c18 WHERE id = 1 => \x0101000020e61000000000000000005e400000000000002440
-- @expect SELECT substring(g FOR 9) FROM c18 WHERE id > 1 => \x010200000002000000; NULL
