-- Opaque values and numbers inside JSON. Expected: equal to MySQL's `CAST(j AS CHAR)` parsed as jsonb:
-- p is the number 7.25 (not a string), d is "2020-02-29", b is MySQL's "base64:typeNN:yv4=" form, big
-- integers are exact, JSON null differs from SQL NULL.
-- @needs mysql
-- @replayed
CREATE TABLE c10 (id INT PRIMARY KEY, j JSON);
INSERT INTO c10 VALUES (1,JSON_OBJECT('p',CAST(7.25 AS DECIMAL(4,2)),'d',DATE'2020-02-29','t',TIME'-26:00:00','b',x'CAFE')),
 (2,'{"u":18446744073709551615,"i":9007199254740993,"f":3.0}'),(3,'null'),(4,NULL),(5,JSON_ARRAY(REPEAT('k',70000),1));
-- @expect SELECT j->'p', j->'d', j->>'b' LIKE 'base64:type%:yv4=' FROM c10 WHERE id = 1 => 7.25|"2020-02-29"|t
-- @expect SELECT j->'u', j->'i' FROM c10 WHERE id = 2 => 18446744073709551615|9007199254740993
-- @expect SELECT id, j FROM c10 WHERE id IN (3, 4) => 3|null; 4|NULL
