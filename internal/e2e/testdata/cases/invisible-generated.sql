-- Invisible and generated columns. Expected: (5,6,10,6,7); one row in c19g, keyed by my_row_id.
-- @needs mysql>=8.0.30
-- @replayed
CREATE TABLE c19 (id INT PRIMARY KEY, h INT INVISIBLE, v INT AS (id*2) VIRTUAL, s INT AS (id+1) STORED, z INT);
INSERT INTO c19 (id,h,z) VALUES (5,6,7);
SET SESSION sql_generate_invisible_primary_key=ON;
CREATE TABLE c19g (a INT); INSERT INTO c19g VALUES (1),(1); DELETE FROM c19g LIMIT 1;
-- @expect SELECT id, h, v, s, z FROM c19 => 5|6|10|6|7
-- @expect SELECT my_row_id, a FROM c19g => 2|1
