package main

import (
	"errors"
	"fmt"
)

// measureBulk streams one transaction of wide rows, beside a snapshot of the same rows.
func measureBulk(b *bench) ([]result, error) {
	if err := b.fill(); err != nil {
		return nil, err
	}
	rows := int(1_000_000 * b.scale)
	progress("one transaction of %d rows to %s", rows, b.target.Build)
	r, err := b.withPipeline("bulk", func(p pipeline) (result, error) {
		if _, err := p.afterWriting(result{}, func() error { return p.src.Run("CREATE TABLE orders LIKE wide.orders") }); err != nil {
			return result{}, err
		}
		return p.afterWriting(result{name: "one transaction of orders", count: rows, unit: "rows"}, func() error {
			return p.src.Run(fmt.Sprint("INSERT INTO orders SELECT * FROM wide.orders WHERE id <= ", rows))
		})
	})
	if err != nil {
		return nil, err
	}
	snapshot, err := b.withPipeline("bulk", func(p pipeline) (r result, err error) {
		if err := p.settle(); err != nil {
			return r, err
		}
		r.usage, err = measure(p.daemon, p.command("snapshot"))
		return r, errors.Join(err, p.equal(), p.src.Run("DROP DATABASE bulk"))
	})
	r.baselineName, r.baseline = "their snapshot", snapshot.wall
	return []result{r}, err
}
