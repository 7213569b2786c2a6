package source_test

import (
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/source"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

func open(t *testing.T, url string) (*source.Server, error) {
	t.Helper()
	address, err := source.ParseURL(url)
	must(t, err)
	return source.Open(t.Context(), address)
}

func connect(t *testing.T, url string) *source.Conn {
	t.Helper()
	server, err := open(t, url)
	must(t, err)
	return connectTo(t, server)
}

func connectTo(t *testing.T, server *source.Server) *source.Conn {
	t.Helper()
	conn, err := server.Connect(t.Context())
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// account makes an account that has only the given grants, and returns its name and URL.
func account(t *testing.T, src *dbtest.Source, suffix string, grants ...string) (user, url string) {
	t.Helper()
	user = src.User + suffix
	src.Exec(t, "CREATE USER "+user+" IDENTIFIED BY '"+src.Password+"'")
	for _, grant := range grants {
		src.Exec(t, "GRANT "+grant+" TO "+user)
	}
	return user, src.Server.URL(user, src.Password, src.Name)
}

func valueOf(t *testing.T, conn *source.Conn, sql string) string {
	t.Helper()
	rows, err := conn.Query(t.Context(), sql)
	must(t, err)
	if len(rows) != 1 {
		t.Fatalf("%s: got %d rows", sql, len(rows))
	}
	return strings.Join(rows[0], "|")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, transient bool, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
	if source.Transient(err) != transient {
		t.Errorf("Transient(%q) is %v", err, !transient)
	}
}
