-- MariaDB UUID and INET types. Expected: still two rows, with the same UUID and address text that
-- MariaDB shows (trailing zero bytes restored, groups in order).
-- @needs mariadb
-- @replayed
CREATE TABLE c24 (k UUID PRIMARY KEY, ip INET6);
INSERT INTO c24 VALUES ('11223344-5566-1788-99aa-bbccddee0000','2001:db8::'),('11223344-5566-4788-99aa-bbccddee0001','::');
-- @cut
ALTER TABLE c24 ADD v4 INET4; UPDATE c24 SET v4='192.0.2.0';
-- @expect SELECT k, ip, v4 FROM c24 => 11223344-5566-1788-99aa-bbccddee0000|2001:db8::|192.0.2.0; 11223344-5566-4788-99aa-bbccddee0001|::|192.0.2.0
