-- BINARY(n) padding. Expected: two rows, \xab000000 and \xab202020, both v=2.
-- @also small-chunks
-- @replayed
CREATE TABLE c13 (k BINARY(4) PRIMARY KEY, v INT, c CHAR(5), vc VARCHAR(5));
INSERT INTO c13 VALUES (x'AB000000',1,'a  ','a  '),(x'00000000',1,'',''),(x'AB202020',1,' ',' ');
-- @cut
UPDATE c13 SET v=2; DELETE FROM c13 WHERE k=x'00000000';
-- @expect SELECT k, v, c, vc || '.' FROM c13 => \xab000000|2|a|a  .; \xab202020|2|| .
