-- Rename swap. Expected: c34a has (2,'b'),(3,'c'); c34b has (1); there is no c34t.
-- @replayed
CREATE TABLE c34a (id INT PRIMARY KEY); CREATE TABLE c34b (id INT PRIMARY KEY, s TEXT);
INSERT INTO c34a VALUES (1); INSERT INTO c34b VALUES (2,'b');
-- @cut
RENAME TABLES c34a TO c34t, c34b TO c34a, c34t TO c34b;
INSERT INTO c34a VALUES (3,'c');
-- @expect SELECT id, s FROM c34a => 2|b; 3|c
-- @expect SELECT * FROM c34b => 1
