-- ADD COLUMN with a default. Expected: a=-4, b='', e='m', and t equals the source's value, not the
-- target's now().
CREATE TABLE c32 (id INT PRIMARY KEY); INSERT INTO c32 VALUES (1);
-- @cut
ALTER TABLE c32 ADD a INT DEFAULT -4, ADD b VARCHAR(5) NOT NULL, ADD e ENUM('m','n') NOT NULL, ADD t DATETIME DEFAULT CURRENT_TIMESTAMP;
-- @expect SELECT a, b, e FROM c32 => -4||m
