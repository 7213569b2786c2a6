-- On MariaDB, UNIQUE on a TEXT column adds a hidden column. Expected: (1,'R') and (2,'S'), two columns each.
-- @needs mariadb
-- @replayed
CREATE TABLE hashed (id INT PRIMARY KEY, s TEXT, UNIQUE (s)); INSERT INTO hashed VALUES (1,'Q');
-- @cut
UPDATE hashed SET s='R'; INSERT INTO hashed VALUES (2,'S');
-- @expect SELECT * FROM hashed => 1|R; 2|S
