-- Primary key update. Expected: 100000 rows, including (-6,99990) and (500001,3); no old keys remain.
-- @needs mysql>=8.0 mariadb
-- @replayed
CREATE TABLE c26 (id INT PRIMARY KEY, v INT);
/*!80000 SET cte_max_recursion_depth=200000 */ /*M! SET max_recursive_iterations=200000 */;
INSERT INTO c26 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i<100000) SELECT i,i FROM n;
-- @cut
UPDATE c26 SET id=-7 WHERE id=99990; UPDATE c26 SET id=500000 WHERE id=3;
-- @cut
UPDATE c26 SET id=id+1 ORDER BY id DESC;
-- @expect SELECT count(*) FROM c26 => 100000
-- @expect SELECT id, v FROM c26 WHERE v IN (3, 99990) => -6|99990; 500001|3
