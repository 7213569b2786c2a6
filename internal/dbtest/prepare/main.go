// Command prepare fetches the servers that the tests will use, proves that each starts, and names them.
// `go test ./...` would hide both the wait and the names.
package main

import (
	"fmt"
	"os"

	"github.com/plumline/plumline/internal/dbtest"
)

func main() {
	err := prepare("source", dbtest.SourceBuilds, dbtest.StartMySQL)
	if err == nil {
		err = prepare("target", dbtest.TargetBuilds, dbtest.StartPostgres)
	}
	dbtest.Shutdown()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func prepare[S interface{ Close() }](role string, choose func() ([]dbtest.Build, error), start func(dbtest.Build, dbtest.Options) (S, error)) error {
	builds, err := choose()
	if err != nil {
		return err
	}
	for _, b := range builds {
		server, err := start(b, dbtest.Options{})
		if err != nil {
			return err
		}
		server.Close()
		fmt.Printf("tests run on %s as a %s\n", b, role)
	}
	return nil
}
