-- ALTERs that look like widening but change stored values. Expected: b=\x41420000, e='A', f=B'00000101'.
CREATE TABLE w (id INT PRIMARY KEY, b BINARY(2), e ENUM('a','z'), f BIT(4)); INSERT INTO w VALUES (1,'AB','a',5);
-- @cut
ALTER TABLE w MODIFY b BINARY(4), MODIFY e ENUM('A','z'), MODIFY f BIT(8);
-- @expect SELECT b, e, f FROM w => \x41420000|A|00000101
