package checkpoint

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/plumline/plumline/internal/change"
)

// The first release wrote testdata/format1.gz in the middle of a copy. The plumline schema holds the
// same JSON for each table, so this guards both stores.
func TestFormat1OpensWhole(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	packed, err := os.Open("testdata/format1.gz")
	must(err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	must(err)
	content, err := io.ReadAll(unpacked)
	must(err)
	path := filepath.Join(t.TempDir(), "format1")
	must(os.WriteFile(path, content, 0o600))

	record, err := read(path)
	must(err)
	if len(record.Tables) != 5 || record.Position.File == "" {
		t.Fatalf("got %+v", record)
	}
	must(transact(path, false, func(tx *bolt.Tx) error {
		return tx.Bucket(tablesBucket).ForEach(func(_, value []byte) error {
			var stored json.RawMessage
			var state change.TableState
			must(decode(value, &stored))
			must(decode(value, &state))
			again, err := json.Marshal(state)
			if string(again) != string(stored) {
				t.Errorf("stored: %s\n  read: %s", stored, again)
			}
			return err
		})
	}))
}
