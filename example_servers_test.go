package plumline_test

import (
	"fmt"
	"log"
	"os"
	"sync"

	"github.com/plumline/plumline/internal/dbtest"
)

// exampleServers returns the URLs of a small shop and of a warehouse, and a state directory.
var exampleServers = func() func() (source, target, state string) {
	start := sync.OnceValue(func() [3]string {
		source := must(dbtest.StartMySQL(must(dbtest.AnySource()), dbtest.Options{}))
		target := must(dbtest.StartPostgres(must(dbtest.TargetBuilds())[0], dbtest.Options{}))
		src, dst := must(source.CreateSource("shop")), must(target.CreateTarget(fmt.Sprint("example_", os.Getpid())))
		must(0, src.Run("CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1, 10), (2, 20), (3, 30); CREATE TABLE tmp_a (n INT)"))
		return [3]string{src.URL, dst.URL, must(dbtest.ScratchDir("state"))}
	})
	return func() (string, string, string) { return start()[0], start()[1], start()[2] }
}()

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
