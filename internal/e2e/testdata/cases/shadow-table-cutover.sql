-- pt-osc and gh-ost cut-over. Expected: (1,9,1),(2,8,2). The target table is not dropped with
-- _c35_del, and no shadow tables remain.
-- @also skipping _c35_*
-- @replayed
CREATE TABLE c35 (id INT PRIMARY KEY, v INT); INSERT INTO c35 VALUES (1,1);
-- @cut
CREATE TABLE _c35_gho LIKE c35; ALTER TABLE _c35_gho ADD w INT NOT NULL DEFAULT 9 AFTER id;
INSERT INTO _c35_gho (id,v) SELECT id,v FROM c35;
RENAME /* cut-over */ TABLE c35 TO _c35_del, _c35_gho TO c35; DROP TABLE _c35_del;
INSERT INTO c35 VALUES (2,8,2);
-- @expect SELECT id, w, v FROM c35 => 1|9|1; 2|8|2
