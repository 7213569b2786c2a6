package main

import (
	"errors"
	"fmt"

	"github.com/plumline/plumline/internal/dbtest"
)

// Each transaction adds an order with an item, and removes an old one, item first.
const cascadeSQL = `
CREATE TABLE orders (id CHAR(32) PRIMARY KEY, total INT);
CREATE TABLE items (id INT PRIMARY KEY, order_id CHAR(32), FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE %s);
CREATE PROCEDURE turn_over(first INT, n INT) BEGIN
	DECLARE i INT DEFAULT first;
	WHILE i < first + n DO
		START TRANSACTION;
		INSERT INTO orders VALUES (MD5(i), i);
		INSERT INTO items VALUES (i, MD5(i));
		DELETE FROM items WHERE id = i - n;
		DELETE FROM orders WHERE id = MD5(i - n);
		COMMIT;
		SET i = i + 1;
	END WHILE;
END;
CALL turn_over(0, %d)`

// measureCascades drains deletes that cascade to nothing, beside the same under a key that cannot cascade.
func measureCascades(b *bench) ([]result, error) {
	transactions := int(20_000 * b.scale)
	drain := func(action string) (result, error) {
		progress("backlog of %d transactions under ON DELETE %s to %s", transactions, action, b.target.Build)
		return b.withPipeline("cascades", func(p pipeline) (r result, err error) {
			defer func() { err = errors.Join(err, p.src.Run("DROP DATABASE cascades")) }()
			if err := p.src.Run(fmt.Sprintf(cascadeSQL, action, transactions)); err != nil {
				return r, err
			}
			if _, err := measure(p.daemon, p.catchUp); err != nil {
				return r, err
			}
			if err := errors.Join(p.src.Run(fmt.Sprintf("CALL turn_over(%d, %[1]d)", transactions)), p.settle()); err != nil {
				return r, err
			}
			if r.usage, err = measure(p.daemon, p.catchUp); err != nil {
				return r, err
			}
			return r, dbtest.Compare(p.src, p.dst)
		})
	}
	plain, err := drain("RESTRICT")
	if err != nil {
		return nil, err
	}
	r, err := drain("CASCADE")
	if err != nil {
		return nil, err
	}
	r.name, r.count, r.unit, r.baselineName, r.baseline = "drain of empty cascades", 4*transactions, "changes", "with RESTRICT", plain.wall
	return []result{r}, nil
}
