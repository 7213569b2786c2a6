-- Two tables that refer to each other, two keys to one parent, a key that is added later, and a
-- cascade that reaches more rows than one query returns.
-- MySQL 5.7.20 and 9.6 leave orphans here themselves.
-- @needs mysql>=8.0<9.6 mariadb
-- @replayed
CREATE TABLE teams (id INT PRIMARY KEY, captain INT);
CREATE TABLE players (id INT PRIMARY KEY, team INT, rival INT, FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE,
  FOREIGN KEY (rival) REFERENCES teams (id) ON DELETE SET NULL);
CREATE TABLE digits (d INT PRIMARY KEY); INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14);
CREATE TABLE fans (id INT PRIMARY KEY, team INT);
INSERT INTO teams VALUES (1, 10), (2, 11), (3, 30), (4, 40);
INSERT INTO players VALUES (10, 1, 2), (11, 1, 1), (20, 2, 3), (30, 3, 1), (40, 4, 2);
INSERT INTO fans SELECT ((a.d * 15 + b.d) * 15 + c.d) * 15 + e.d, 2 FROM digits a, digits b, digits c, digits e;
-- @cut
ALTER TABLE teams ADD FOREIGN KEY (captain) REFERENCES players (id) ON DELETE CASCADE;
ALTER TABLE fans ADD FOREIGN KEY (team) REFERENCES teams (id) ON DELETE SET NULL;
DELETE FROM teams WHERE id = 1;
-- @expect SELECT id, rival FROM players => 30|NULL; 40|NULL
-- @expect SELECT count(*), count(team) FROM fans => 50625|0
