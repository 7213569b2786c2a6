-- Sparse or skewed integer keys. Expected: five rows within seconds; the number of chunks follows the
-- row count; max-min does not overflow.
-- @also small-chunks
-- @replayed
CREATE TABLE c30 (id BIGINT PRIMARY KEY);
INSERT INTO c30 VALUES (-9223372036854775808),(1),(2),(700000000000000000),(9223372036854775807);
-- @expect SELECT count(*), min(id), max(id) FROM c30 => 5|-9223372036854775808|9223372036854775807
