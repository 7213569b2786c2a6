-- Multi-byte BIT. Expected: a is true and false; b is B'101000000001'; c keeps its 64 bits in order.
-- @replayed
CREATE TABLE c06 (id INT PRIMARY KEY, a BIT(1), b BIT(12), c BIT(64));
INSERT INTO c06 VALUES (1,1,0x0A01,0x8000000000000003),(2,0,0,0xFFFFFFFFFFFFFFFF);
-- @expect SELECT a, b, c::bigint FROM c06 => t|101000000001|-9223372036854775805; f|000000000000|-1
