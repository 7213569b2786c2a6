-- FLOAT precision. Expected: f::float8 is 16777215 (not 16777200); f = 1.2345678::real; doubles are
-- bit-exact; c16n is empty.
-- @replayed
CREATE TABLE c16 (id INT PRIMARY KEY, f FLOAT, d DOUBLE);
INSERT INTO c16 VALUES (1,16777215,0.30000000000000004e0),(2,1.2345678,1.7976931348623157e308);
CREATE TABLE c16n (f FLOAT); INSERT INTO c16n VALUES (1.2345678);
-- @cut
DELETE FROM c16n;
-- @expect SELECT f::float8 = 16777215, d = '0.30000000000000004' FROM c16 WHERE id = 1 => t|t
-- @expect SELECT f = 1.2345678::real, d = '1.7976931348623157e308' FROM c16 WHERE id = 2 => t|t
-- @expect SELECT count(*) FROM c16n => 0
