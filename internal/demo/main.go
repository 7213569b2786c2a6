// Command demo replicates a small, busy shop between two private servers, and shows that both ends are equal.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/e2e"
)

// unattended is how long the demo runs when there is no one to end it.
const unattended = 10 * time.Second

func main() {
	err := run()
	dbtest.Shutdown()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("The servers are stopped and their files removed.")
}

func run() error {
	src, dst, err := startServers()
	if err != nil {
		return err
	}
	// A cluster given by URL outlasts the demo.
	defer func() { _ = dst.Drop() }()
	fmt.Println("Filling the shop.")
	if err := src.Run(shopSQL); err != nil {
		return err
	}
	daemon, err := e2e.NewDaemon(src.URL, dst.URL)
	if err != nil {
		return err
	}
	fmt.Printf("\nReplicating it while it takes orders:\n  plumline run --source '%s' --target '%s'\n", src.URL, dst.URL)
	fmt.Printf("\nConnect to the source, the target or the daemon:\n  %s -h127.0.0.1 -P%d -u%s -p%s shop\n  %s '%s'\n  curl http://%s/status\n\n",
		program(src.Server.Client()), src.Server.Port, src.Server.AdminUser, src.Server.AdminPassword, program(dst.Client()), dst.URL, daemon.Addr)
	if err := replicate(src, daemon); err != nil {
		return fmt.Errorf("%w\nlog of plumline:\n%s", err, daemon.Log())
	}
	return showEqual(src, dst)
}

func startServers() (*dbtest.Source, *dbtest.Target, error) {
	source, err := dbtest.AnySource()
	if err != nil {
		return nil, nil, err
	}
	targets, err := dbtest.TargetBuilds()
	if err != nil {
		return nil, nil, err
	}
	target := targets[max(0, slices.IndexFunc(targets, dbtest.Build.IsGreenplum))]
	fmt.Printf("Starting %s and %s.\n", source, target)
	mysql, err := dbtest.StartMySQL(source, dbtest.Options{Durable: true})
	if err != nil {
		return nil, nil, err
	}
	postgres, err := dbtest.StartPostgres(target, dbtest.Options{Durable: true})
	if err != nil {
		return nil, nil, err
	}
	src, err := mysql.CreateSource("shop")
	if err != nil {
		return nil, nil, err
	}
	dst, err := postgres.CreateTarget("plumline_demo")
	return src, dst, err
}

// program returns how to call a client from a shell, with the libraries of one that was only unpacked.
func program(cmd *exec.Cmd) string {
	for _, v := range slices.Backward(cmd.Env) {
		if strings.HasPrefix(v, "LD_LIBRARY_PATH=") {
			return v + " " + cmd.Path
		}
	}
	return cmd.Path
}

// replicate returns once the shop has closed and the target has caught up.
func replicate(src *dbtest.Source, daemon *e2e.Daemon) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return takeOrders(ctx, src) })
	g.Go(func() error {
		if err := daemon.Start(); err != nil {
			return err
		}
		interactive := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
		if interactive {
			fmt.Println("Press Enter to compare both ends and finish.")
			go func() {
				_, _ = os.Stdin.Read(make([]byte, 256))
				cancel()
			}()
		} else {
			time.AfterFunc(unattended, cancel)
		}
		return showProgress(ctx, daemon, interactive)
	})
	if err := g.Wait(); err != nil {
		return err
	}
	return errors.Join(daemon.Wait(2*time.Minute), daemon.Stop())
}

func showProgress(ctx context.Context, daemon *e2e.Daemon, inPlace bool) error {
	defer fmt.Println()
	format, every := "%s\n", time.Second
	if inPlace {
		format, every = "\r%s\x1b[K", time.Second/5
	}
	for ticks := time.Tick(every); ; {
		status, err := daemon.Status()
		if err != nil {
			return err
		}
		var live, copied, changes int64
		for _, t := range status.Tables {
			if t.State == "live" {
				live++
			}
			copied, changes = copied+t.RowsCopied, changes+t.Inserts+t.Updates+t.Deletes
		}
		fmt.Printf(format, fmt.Sprintf("%-9s %d/%d tables live, %d rows copied, %d changes, lag %.2f s",
			status.State, live, len(status.Tables), copied, changes, status.LagSeconds))
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

func showEqual(src *dbtest.Source, dst *dbtest.Target) error {
	fmt.Printf("%-18s %8s %8s\n", "rows in", "source", "target")
	for _, table := range shopTables {
		count := "SELECT COUNT(*) FROM shop." + table
		from, err := src.Rows(count)
		if err != nil {
			return err
		}
		to, err := dst.Rows(count)
		if err != nil {
			return err
		}
		fmt.Printf("%-18s %8s %8s\n", "shop."+table, from[0][0], to[0][0])
	}
	if err := dbtest.Compare(src, dst); err != nil {
		return fmt.Errorf("the target differs from the source:\n%w", err)
	}
	fmt.Println("Both ends are equal, in every column of every row.")
	return nil
}
