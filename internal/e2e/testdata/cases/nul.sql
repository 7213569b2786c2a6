-- NUL in text and JSON. Expected: Row 1 has U+FFFD for the NUL in s and j, and b is \x610062. Row 2 is
-- unchanged.
-- @replayed
CREATE TABLE c12 (id INT PRIMARY KEY, s VARCHAR(20), b VARBINARY(20), j JSON);
INSERT INTO c12 VALUES (1,'ab\0cd',x'610062','{"k":"a\\u0000b"}'),(2,'\\N',x'','{"k":"a\\\\u0000b"}');
-- @expect SELECT s, b FROM c12 => ab�cd|\x610062; \N|\x
-- @expect [mysql] SELECT j->>'k' FROM c12 => a�b; a\u0000b
