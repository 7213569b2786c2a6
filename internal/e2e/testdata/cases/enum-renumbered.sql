-- ENUM without row metadata. Expected: 'high' in all three rows.
-- @replayed
CREATE TABLE c09 (id INT PRIMARY KEY, e ENUM('low','high')); INSERT INTO c09 VALUES (1,'high');
-- @cut
-- @stop
INSERT INTO c09 VALUES (2,'high');
ALTER TABLE c09 MODIFY e ENUM('low','mid','high');
INSERT INTO c09 VALUES (3,'high');
-- @start
-- @expect SELECT id, e FROM c09 => 1|high; 2|high; 3|high
