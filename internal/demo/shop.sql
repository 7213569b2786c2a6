CREATE TABLE customers (
  id INT PRIMARY KEY,
  name VARCHAR(60) NOT NULL,
  email VARCHAR(80) NOT NULL UNIQUE,
  preferences JSON,
  joined DATE NOT NULL
);
CREATE TABLE products (
  sku CHAR(8) PRIMARY KEY,
  name VARCHAR(60) NOT NULL,
  price DECIMAL(8,2) NOT NULL,
  stock INT NOT NULL
);
CREATE TABLE orders (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  customer_id INT NOT NULL,
  status ENUM('new', 'paid', 'shipped') NOT NULL,
  placed_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3)
);
CREATE TABLE order_lines (
  order_id BIGINT,
  sku CHAR(8),
  quantity SMALLINT NOT NULL,
  PRIMARY KEY (order_id, sku),
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);

CREATE TABLE digits (d INT PRIMARY KEY);
INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
CREATE TEMPORARY TABLE numbers (n INT PRIMARY KEY)
  SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * d.d + 10000 * e.d AS n FROM digits a, digits b, digits c, digits d, digits e;
DROP TABLE digits;

INSERT INTO customers
  SELECT n, CONCAT(ELT(1 + n % 5, 'Ada', 'Björn', 'Chidi', 'Dalia', '恩雅'), ' ', n), CONCAT('customer', n, '@example.com'),
    JSON_OBJECT('newsletter', n % 3 = 0), CURRENT_DATE - INTERVAL n % 900 DAY
  FROM numbers WHERE n <= 10000;
INSERT INTO products
  SELECT CONCAT('SKU-', LPAD(n, 4, '0')), CONCAT(ELT(1 + n % 4, 'Plumb bob', 'Spirit level', 'Chalk line', 'Square'), ' no. ', n),
    1 + CRC32(n) % 9000 / 100, 100000
  FROM numbers WHERE n <= 1000;
INSERT INTO orders SELECT n, 1 + CRC32(n) % 10000, 'shipped', NOW() - INTERVAL 100000 - n MINUTE FROM numbers;
INSERT INTO order_lines SELECT n, CONCAT('SKU-', LPAD(1 + CRC32(n) % 1000, 4, '0')), 1 + n % 4 FROM numbers;
DROP TEMPORARY TABLE numbers;

-- The shop's past goes into a binlog file of its own, as it would be on a server that has run for a while.
FLUSH BINARY LOGS;
