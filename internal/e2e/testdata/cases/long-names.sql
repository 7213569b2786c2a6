-- Identifiers longer than 63 bytes. Expected: Four distinct columns with stable names.
-- @replayed
SET @p=REPEAT('n',63);
SET @q=CONCAT('CREATE TABLE ',@p,'t (id INT PRIMARY KEY, ',@p,'1 INT, ',@p,'2 INT, `',REPEAT('列',22),'` INT)');
PREPARE s FROM @q; EXECUTE s;
SET @q=CONCAT('INSERT INTO ',@p,'t VALUES (1,2,3,4)'); PREPARE s FROM @q; EXECUTE s;
-- @expect SELECT count(DISTINCT target_column), max(octet_length(target_column)) <= 63 FROM plumline.columns => 4|t
