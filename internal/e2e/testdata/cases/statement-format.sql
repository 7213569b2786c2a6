-- One connection logs statements instead of rows. Expected: (1,11), (3,30); the table is copied again.
-- @alone
-- @recopied
CREATE TABLE stmt (id INT PRIMARY KEY, v INT); INSERT INTO stmt VALUES (1,10),(2,20);
-- @cut
SET SESSION binlog_format=STATEMENT;
UPDATE stmt SET v=v+1; DELETE FROM stmt WHERE id=2; INSERT INTO stmt VALUES (3,30);
-- @expect SELECT id, v FROM stmt => 1|11; 3|30
