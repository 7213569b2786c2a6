-- latin1 is really cp1252. Expected: U+20AC U+201C U+00E9; U+0081 U+008D U+008F U+0090 U+009D; 'Ã©'
-- (no guessing that it is UTF-8).
-- @replayed
CREATE TABLE c14 (id INT PRIMARY KEY, s VARCHAR(10) CHARACTER SET latin1);
INSERT INTO c14 VALUES (1,_latin1 x'8093E9'),(2,_latin1 x'818D8F909D'),(3,_latin1 x'C3A9');
-- @expect SELECT id, convert_to(s, 'UTF8') FROM c14 => 1|\xe282ace2809cc3a9; 2|\xc281c28dc28fc290c29d; 3|\xc383c2a9
