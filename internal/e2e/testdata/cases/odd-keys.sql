-- Keys of unusual types, and tables with no key whose columns the target cannot hash or compare plainly.
-- @replayed
-- @also small-chunks
CREATE TABLE f (k DOUBLE PRIMARY KEY, oid INT); INSERT INTO f VALUES (0, 1), (0.1, 2), (-1e300, 3), (5e-324, 4);
CREATE TABLE b (k BIT(9) PRIMARY KEY, t TIME(3) NOT NULL, y YEAR); INSERT INTO b VALUES (0, '-1:0:0', 0), (511, '838:0:0', 2155), (256, 0, NULL);
CREATE TABLE e (k ENUM('z','a','m'), s SET('q','b'), t TIMESTAMP(2) NOT NULL DEFAULT '2020-01-01', PRIMARY KEY (k, s, t));
INSERT INTO e (k, s) VALUES ('z', ''), ('a', 'q,b'), ('m', 'b'), ('z', 'q');
CREATE TABLE p (k TEXT, v INT, PRIMARY KEY (k(3))); INSERT INTO p VALUES ('abcdef', 1), ('abd', 2), ('', 3);
CREATE TABLE loose (j JSON, g GEOMETRY, f FLOAT, flag BIT(1), t TIME);
INSERT INTO loose VALUES ('{"b": 1.50, "a": [null]}', POINT(1, 2), 0.1, 1, '24:00:00'), (NULL, NULL, NULL, NULL, NULL), ('null', NULL, 0, 0, 0);
INSERT INTO loose SELECT * FROM loose;
CREATE TABLE flags (flag BIT(1)); INSERT INTO flags VALUES (1), (1), (0), (NULL);
-- @cut
UPDATE f SET k = k * 2, oid = 9; DELETE FROM b WHERE k = 256; UPDATE b SET k = 1 WHERE k = 0;
UPDATE e SET s = 'q,b', t = '2021-02-03 04:05:06.78' WHERE k = 'm'; DELETE FROM e WHERE s = '';
UPDATE p SET k = 'abcxyz' WHERE v = 1; DELETE FROM p WHERE v = 3;
DELETE FROM loose WHERE j IS NULL LIMIT 1; UPDATE loose SET f = 2 WHERE g IS NOT NULL LIMIT 1; DELETE FROM loose WHERE f = 0;
DELETE FROM flags WHERE flag = 1 LIMIT 1;
-- @expect SELECT count(*) FROM loose => 3
-- @expect SELECT flag FROM flags => t; f; NULL
