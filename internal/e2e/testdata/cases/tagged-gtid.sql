-- Tagged GTIDs. Expected: {1,2,3}; the checkpoint keeps the tag.
-- @needs mysql>=8.3
-- @gtid
-- @position batch_job
-- @replayed
CREATE TABLE c51 (id INT PRIMARY KEY);
SET gtid_next='AUTOMATIC:batch_job'; INSERT INTO c51 VALUES (1);
SET gtid_next='AUTOMATIC'; INSERT INTO c51 VALUES (2); FLUSH BINARY LOGS;
-- @cut
-- @stop
INSERT INTO c51 VALUES (3);
-- @start
-- @expect SELECT id FROM c51 => 1; 2; 3
