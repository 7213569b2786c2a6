-- MINIMAL and NOBLOB row images. Expected: (7,2,'keep'), (8,5,NULL).
-- @replayed
CREATE TABLE c47 (id INT PRIMARY KEY, n INT DEFAULT 5, t TEXT); INSERT INTO c47 VALUES (1,1,'keep');
-- @cut
SET SESSION binlog_row_image=NOBLOB;  UPDATE c47 SET n=2;
SET SESSION binlog_row_image=MINIMAL; UPDATE c47 SET id=7; INSERT INTO c47 (id) VALUES (8);
-- @expect SELECT id, n, t FROM c47 => 7|2|keep; 8|5|NULL
