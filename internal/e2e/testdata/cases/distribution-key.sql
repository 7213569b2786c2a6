-- Distribution key updates. Expected: (2,5), (4242,1), and on Greenplum WHERE id=4242 finds its row.
-- @replayed
CREATE TABLE c56 (id INT PRIMARY KEY, v INT); INSERT INTO c56 VALUES (1,1),(2,2);
-- @cut
UPDATE c56 SET v=5 WHERE id=2; UPDATE c56 SET id=4242 WHERE id=1;
-- @expect SELECT id, v FROM c56 => 2|5; 4242|1
-- @expect SELECT v FROM c56 WHERE id = 4242 => 1
