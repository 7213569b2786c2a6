package main

import (
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/plumline/plumline/internal/dbtest"
)

//go:embed shop.sql
var shopSQL string

var shopTables = []string{"customers", "products", "orders", "order_lines"}

// takeOrders commits about a hundred transactions a second, until the context ends.
func takeOrders(ctx context.Context, src *dbtest.Source) error {
	for ticks := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := src.Run(nextTransaction()); err != nil {
			return err
		}
	}
}

func nextTransaction() string {
	switch n := rand.IntN(10); {
	case n < 6:
		return fmt.Sprintf(`BEGIN;
			INSERT INTO orders (customer_id, status) VALUES (%d, 'new');
			INSERT INTO order_lines VALUES (LAST_INSERT_ID(), 'SKU-%04[2]d', %[3]d);
			UPDATE products SET stock = stock - %[3]d WHERE sku = 'SKU-%04[2]d';
			COMMIT`, 1+rand.IntN(10000), 1+rand.IntN(1000), 1+rand.IntN(4))
	case n < 9:
		return fmt.Sprintf("UPDATE orders SET status = IF(status = 'new', 'paid', 'shipped') WHERE id = LAST_INSERT_ID() - %d", rand.IntN(20))
	default:
		return "DELETE FROM orders ORDER BY id LIMIT 1"
	}
}
