-- Secondary unique indexes. Expected: Three rows, keyed (and on Greenplum distributed) by sku.
CREATE TABLE c59 (id INT PRIMARY KEY, sku VARCHAR(20), UNIQUE KEY (sku)); INSERT INTO c59 VALUES (1,'s1'),(2,'s2');
-- @cut
ALTER TABLE c59 MODIFY sku VARCHAR(20) NOT NULL, DROP PRIMARY KEY, ADD PRIMARY KEY (sku); INSERT INTO c59 VALUES (1,'s3');
-- @expect SELECT id, sku FROM c59 => 1|s1; 2|s2; 1|s3
-- @expect [greenplum] SELECT attname FROM pg_attribute, gp_distribution_policy WHERE attrelid = 'c59'::regclass AND localoid = attrelid AND attnum = ANY (distkey::int2[]) => sku
