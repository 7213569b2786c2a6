-- Reserved and mixed-case identifiers. Expected: Every value arrives and the rename applies; xmin and
-- ctid get a suffix.
-- @replayed
CREATE TABLE `Group` (`select` INT PRIMARY KEY, `UserId` INT, `a"b` INT, `c``d` INT, `xmin` INT, `ctid` INT);
INSERT INTO `Group` VALUES (1,2,3,4,5,6);
-- @cut
ALTER TABLE `Group` CHANGE userid Owner INT;
UPDATE `Group` SET Owner=9;
-- @expect SELECT "select", owner, "a""b", "c`d" FROM "group" => 1|9|3|4
-- @expect SELECT source_column FROM plumline.columns WHERE target_column ~ '^(xmin|ctid)_[0-9a-f]{6}$' => xmin; ctid
