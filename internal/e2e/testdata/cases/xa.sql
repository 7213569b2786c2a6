-- XA rollback. Expected: {2}, visible only after the commit.
-- @alone
CREATE TABLE c45 (id INT PRIMARY KEY);
XA START 'r'; INSERT INTO c45 VALUES (1); XA END 'r'; XA PREPARE 'r'; XA ROLLBACK 'r';
XA START 'k'; INSERT INTO c45 VALUES (2); XA END 'k'; XA PREPARE 'k';
-- @cut
-- @stop
-- @start
XA COMMIT 'k';
-- @expect SELECT id FROM c45 => 2
