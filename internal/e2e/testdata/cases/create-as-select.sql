-- CREATE TABLE ... AS SELECT. Expected: the table and both rows; no checkpoint falls between the DDL
-- and its rows.
-- @replayed
CREATE TABLE c38 (PRIMARY KEY (id)) AS SELECT 1 AS id, 'k' AS s UNION ALL SELECT 2,'l';
-- @expect SELECT id, s FROM c38 => 1|k; 2|l
