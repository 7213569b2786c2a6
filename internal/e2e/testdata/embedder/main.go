// Command embedder uses plumline as another module does. It replicates by the config file that it is
// given, and for each line of input waits for the target and prints the tables.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/plumline/plumline"
)

func main() {
	cfg, err := plumline.LoadConfig(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cfg.Tables = append(cfg.Tables, plumline.Rule{Match: "*.hidden", Skip: new(true)})
	cfg.Snapshot.ChunkSize = 8 * plumline.MiB

	ctx, stop := context.WithCancel(context.Background())
	if err := plumline.Check(ctx, cfg, nil); err != nil {
		log.Fatal(err)
	}
	p, err := plumline.New(cfg, slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer stop()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if err := p.Wait(ctx); err != nil {
				log.Fatal(err)
			}
			fmt.Println(describe(p.Status().Tables))
		}
	}()
	if err := p.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println("stopped:", p.Status().State == plumline.StateStopped)
}

func describe(tables []plumline.TableStatus) (text string) {
	for _, t := range tables {
		text += fmt.Sprintf("[live %t, copied %d, inserts %d]", t.State == plumline.TableLive, t.RowsCopied, t.Inserts)
	}
	return text
}
