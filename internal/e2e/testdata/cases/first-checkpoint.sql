-- No checkpoint before the first event. Expected: {1,2}.
-- @replayed
CREATE TABLE c55 (id INT PRIMARY KEY); INSERT INTO c55 VALUES (1);
-- @cut
-- @stop
INSERT INTO c55 VALUES (2);
-- @start
-- @expect SELECT id FROM c55 => 1; 2
