package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

// Sakila is Oracle's sample database. One pipeline sees it being made, and another finds it there.
func TestSakila(t *testing.T) {
	dir := os.Getenv("PLUMLINE_TEST_SAKILA")
	if dir == "" {
		t.Skip("set PLUMLINE_TEST_SAKILA to the folder with sakila-schema.sql and sakila-data.sql")
	}
	eachBuildPair(t, func(t *testing.T, source, target dbtest.Build) {
		src, err := dbtest.PrivateSource(t, source, dbtest.Options{}).Server.CreateSource("sakila")
		check(t, err)
		streamed := newPipeline(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}))
		loaded := newPipeline(t, src, dbtest.SharedTarget(t, target, dbtest.Options{}), "--chunk-size", "64KiB")

		streamed.start()
		streamed.requireEqual()
		for _, name := range []string{"sakila-schema.sql", "sakila-data.sql"} {
			file, err := os.Open(filepath.Join(dir, name))
			check(t, err)
			defer file.Close()
			client := src.Server.Client()
			client.Stdin = file
			runTool(t, client)
		}
		if films := src.Value(t, "SELECT COUNT(*) FROM film"); films != "1000" {
			t.Fatalf("Sakila has %s films", films)
		}
		streamed.requireEqual()
		loaded.start()
		loaded.requireEqual()

		// These go through Sakila's triggers and cascading foreign keys.
		src.Exec(t, `UPDATE film SET title = LOWER(title), film_id = film_id + 2000 WHERE film_id % 50 = 0;
			UPDATE customer SET customer_id = customer_id + 1000 WHERE customer_id < 10;
			DELETE FROM rental WHERE rental_id % 100 = 0`)
		streamed.requireEqual()
		loaded.requireEqual()
		loaded.requireCopiesAtMost(1)
	})
}
