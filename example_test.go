package plumline_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/plumline/plumline"
)

// Replicate a database, and wait until the target shows all that the source has committed.
func Example() {
	source, target, state := exampleServers()

	cfg := plumline.DefaultConfig()
	cfg.Source, cfg.Target, cfg.StateDir = source, target, state
	cfg.Tables = []plumline.Rule{{Match: "shop.tmp_*", Skip: new(true)}}
	p, err := plumline.New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	ended := make(chan error)
	go func() {
		err := p.Run(ctx)
		stop()
		ended <- err
	}()
	if p.Wait(ctx) == nil {
		for _, table := range p.Status().Tables {
			fmt.Println(table.Name, "is", table.State, "with", table.RowsCopied, "rows")
		}
	}
	stop()
	if err := <-ended; err != nil {
		log.Fatal(err)
	}
	// Output: shop.orders is live with 3 rows
}

// Load a part of a table once.
func ExamplePipeline_Snapshot() {
	source, target, state := exampleServers()

	cfg := plumline.DefaultConfig()
	cfg.Source, cfg.Target, cfg.StateDir = source, target, state
	cfg.Loads = []plumline.Transfer{{
		Input: plumline.Input{Table: "orders"},
		Where: "total >= 20",
		Into:  "reports.large_orders",
		Mode:  plumline.Overwrite,
	}}
	p, err := plumline.New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		log.Fatal(err)
	}
	if err := p.Snapshot(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, load := range p.Status().Loads {
		fmt.Println(load.State, "with", load.RowsWritten, "rows")
	}
	// Output: done with 2 rows
}

func ExampleLoadConfig() {
	cfg, err := plumline.LoadConfig("configs/full.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Snapshot.Readers, "readers, chunks of", cfg.Snapshot.ChunkSize)
	// Output: 4 readers, chunks of 32 MiB
}

// New connects to nothing, and names each mistake by its key.
func ExampleNew() {
	cfg := plumline.DefaultConfig()
	cfg.Source, cfg.Target = "mysql://reader@db1/shop", "postgres://loader@warehouse/dw"
	cfg.Memory = 64 * plumline.MiB
	_, err := plumline.New(cfg, slog.Default())
	if mistake, ok := errors.AsType[*plumline.ConfigError](err); ok {
		fmt.Println(mistake.Key, mistake.Problem)
	}
	// Output: memory must be at least 128MiB
}
