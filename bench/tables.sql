-- At @scale = 1, narrow.test2 has 4 million rows and wide.orders 2 million. The largest scale is 10.
SET sql_log_bin=0;
/*!80000 SET cte_max_recursion_depth=30000 */ /*M! SET max_recursive_iterations=30000 */;
CREATE DATABASE narrow; CREATE DATABASE wide;
CREATE TABLE wide.n (i INT PRIMARY KEY);
INSERT INTO wide.n WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM r WHERE i<19999) SELECT i FROM r;
CREATE TABLE narrow.test2 (id INT AUTO_INCREMENT PRIMARY KEY, ca INT, cb INT, cc VARCHAR(50));
INSERT INTO narrow.test2 SELECT k+1, crc32(k)%1000000, k%2000, left(md5(k),8+k%20)
  FROM (SELECT a.i*2000+b.i k FROM wide.n a, wide.n b WHERE a.i<2000*@scale AND b.i<2000) x ORDER BY 1;
CREATE TABLE wide.orders (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL,
  status ENUM('new','paid','shipped','void') NOT NULL, total DECIMAL(12,2), tax DECIMAL(10,4), weight DOUBLE,
  placed_at DATETIME(6), updated_at TIMESTAMP NULL, due DATE, email VARCHAR(80), note VARCHAR(255), attrs JSON);
INSERT INTO wide.orders SELECT k+1, crc32(k)%500000, 1+k%4, crc32(k+1)/1000, crc32(k+2)%100000/100, crc32(k+3)/7777,
  '2024-01-01'+INTERVAL crc32(k+4)*1000 MICROSECOND, '2024-01-01'+INTERVAL k SECOND, '2024-01-01'+INTERVAL k%900 DAY,
  concat(left(md5(k),12),'@example.com'), if(k%5=0,NULL,concat('订单 ',sha1(k),' ',md5(k))),
  json_object('sku',left(md5(k),8),'qty',k%9,'gift',k%2=0)
  FROM (SELECT a.i*2000+b.i k FROM wide.n a, wide.n b WHERE a.i<1000*@scale AND b.i<2000) x ORDER BY 1;
DROP TABLE wide.n; ANALYZE TABLE narrow.test2, wide.orders;
