-- Case-insensitive string keys. Expected: Seven rows, with 'APPLE' and 'bean ', without 'apple' and
-- 'Bean'.
-- @also small-chunks
-- @replayed
CREATE TABLE c27 (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);
INSERT INTO c27 VALUES ('0',1),('apple',1),('Bean',1),('cress',1),('Élan',1),('Yam',1),('_u',1);
-- @cut
UPDATE c27 SET k='APPLE' WHERE k='apple'; REPLACE INTO c27 VALUES ('bean ',2);
-- @expect SELECT k, v FROM c27 => 0|1; APPLE|1; bean |2; cress|1; Élan|1; Yam|1; _u|1
