-- Compressed transactions. Expected: the row arrives.
-- @needs mysql>=8.0.20
-- @replayed
CREATE TABLE c46 (id INT PRIMARY KEY, s TEXT, ts TIMESTAMP NULL, d DECIMAL(30,10));
SET SESSION binlog_transaction_compression=ON;
INSERT INTO c46 VALUES (1,REPEAT('z',5000),'2022-06-01 12:00:00','12345678901234567890.0123456789');
-- @expect SELECT id, s = repeat('z', 5000), d FROM c46 => 1|t|12345678901234567890.0123456789
