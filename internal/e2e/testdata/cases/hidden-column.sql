-- Hidden columns that only the binlog has. Expected: (1,'R') and (2,'S'), two columns each.
-- A functional index adds a hidden column.
-- @needs mysql>=8.0.13
-- @replayed
CREATE TABLE c20f (id INT PRIMARY KEY, s VARCHAR(9), KEY ((LOWER(s)))); INSERT INTO c20f VALUES (1,'Q');
-- @cut
UPDATE c20f SET s='R'; INSERT INTO c20f VALUES (2,'S');
-- @expect SELECT * FROM c20f => 1|R; 2|S
