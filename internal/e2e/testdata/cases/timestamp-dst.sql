-- TIMESTAMP on a non-UTC host, with DST. Expected: timestamptz with epochs 1698539400, 1698543000 and
-- 1 (the first two are both 02:30 in Berlin). dt keeps its wall-clock text although those times fall
-- in DST gaps.
-- @also zones
-- @replayed
SET time_zone='+00:00';
CREATE TABLE c05 (id INT PRIMARY KEY, ts TIMESTAMP(3) NULL, dt DATETIME);
INSERT INTO c05 VALUES (1,'2023-10-29 00:30:00','2023-03-26 02:30:00'),(2,'2023-10-29 01:30:00','2023-03-12 02:30:00'),(3,'1970-01-01 00:00:01',NULL);
-- @expect SELECT extract(epoch FROM ts)::bigint, dt FROM c05 => 1698539400|2023-03-26 02:30:00; 1698543000|2023-03-12 02:30:00; 1|NULL
