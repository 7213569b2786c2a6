-- ENUM index 0. Expected: '', NULL, 'green'.
-- @replayed
SET sql_mode='';
CREATE TABLE c07 (id INT PRIMARY KEY, e ENUM('red','green'));
INSERT INTO c07 VALUES (1,'mauve'),(2,NULL),(3,'green');
-- @expect SELECT id, e FROM c07 => 1|; 2|NULL; 3|green
