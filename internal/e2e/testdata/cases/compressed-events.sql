-- MariaDB compresses single events, statements included. Expected: row 1 with its new text, row 2 gone.
-- @needs mariadb
-- @setting log_bin_compress=ON
-- @setting log_bin_compress_min_len=10
-- @replayed
CREATE TABLE squeezed (id INT PRIMARY KEY, s TEXT);
INSERT INTO squeezed VALUES (1,REPEAT('y',5000)),(2,REPEAT('y',5000));
-- @cut
ALTER TABLE squeezed ADD n INT NOT NULL DEFAULT 4;
UPDATE squeezed SET s=REPEAT('z',5000) WHERE id=1; DELETE FROM squeezed WHERE id=2;
-- @expect SELECT id, s = repeat('z', 5000), n FROM squeezed => 1|t|4
