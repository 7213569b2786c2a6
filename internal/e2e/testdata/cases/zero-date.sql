-- Zero date in a NOT NULL column. Expected: c02 has one row, its dates NULL. c02k has one row,
-- (-infinity, 2).
-- @replayed
SET sql_mode='';
CREATE TABLE c02 (id INT PRIMARY KEY, d DATE NOT NULL, dt DATETIME(6) NOT NULL, ts TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00');
INSERT INTO c02 (id,d,dt) VALUES (1,'0000-00-00','0000-00-00 00:00:00');
CREATE TABLE c02k (d DATE PRIMARY KEY, v INT);
INSERT INTO c02k VALUES ('0000-00-00',1);
-- @cut
SET sql_mode='';
UPDATE c02k SET v=2;
-- @expect SELECT id, d, dt, ts FROM c02 => 1|NULL|NULL|NULL
-- @expect SELECT d, v FROM c02k => -infinity|2
