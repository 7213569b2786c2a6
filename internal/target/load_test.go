package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/gpfdist"
)

func (f fixture) loader(o LoaderOptions, way, reason string) *Loader {
	f.Helper()
	l, err := f.c.ChooseLoader(f.ctx, f.c, o)
	f.ok(err)
	f.Cleanup(l.Close)
	if l.Way != way || !strings.Contains(l.Reason, reason) {
		f.Fatalf("got %s (%s), want %s (%s)", l.Way, l.Reason, way, reason)
	}
	return l
}

// bestLoader chooses gpfdist where the suite allows it.
func (f fixture) bestLoader() *Loader {
	f.Helper()
	if f.admin.Server.AllowsGpfdist() {
		return f.loader(LoaderOptions{}, "gpfdist", "")
	}
	return f.loader(LoaderOptions{}, "copy", "")
}

func (f fixture) allowGpfdist() {
	f.admin.Exec(f, "ALTER ROLE "+f.admin.User+" CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')")
}

// load loads rows as if they were many, and waits for the outcome.
func (f fixture) load(t Table, rows Rows) error {
	f.c.Begin()
	if err := f.c.Load(f.ctx, t, leastPull, rows); err != nil {
		return err
	}
	return f.c.Sync(f.ctx)
}

// counted produces rows (id, name) with the IDs from up to to, and then calls end.
func (f fixture) counted(t Table, from, to int, end func() error) Rows {
	return func(write func([]byte) error) error {
		for id := from; id < to; id++ {
			if err := write(f.rowOf(t, strconv.Itoa(id), strings.Repeat("x", 100))); err != nil {
				return err
			}
		}
		if end == nil {
			return nil
		}
		return end()
	}
}

func TestLoadKeepsValues(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.bestLoader()
		check := func(f fixture, table Table, rows [][]byte, pieceSize int) {
			f.Helper()
			f.ok(f.load(table, pieces(slices.Collect(slices.Chunk(bytes.Join(rows, nil), pieceSize))...)))
			slices.SortFunc(rows, bytes.Compare)
			if got := f.copyOut("SELECT * FROM shop.t"); !slices.EqualFunc(got, rows, bytes.Equal) {
				f.Errorf("got  %.500q\nwant %.500q", got, rows)
			}
		}
		f.run("every type", func(f fixture) {
			table, values := tableOfEveryType("t")
			f.create(table)
			check(f, table, f.copyOut(values), 7)
		})
		f.run("odd and long lines", func(f fixture) {
			table := newTable("t", 0, text("name"))
			f.create(table)
			var rows [][]byte
			for _, name := range []string{"", `\.`, "\r", "NULL", "\ufeff", strings.Repeat("é\n\\", 4<<20), ""} {
				rows = append(rows, f.rowOf(table, name))
			}
			check(f, table, rows, 1<<20)
		})
		f.eachLayout(func(f fixture, table Table) {
			check(f, table, nil, 1)
			check(f, table, [][]byte{f.rowOf(table, "1", "a", "2020-01-01"), f.rowOf(table, "2", "b", "NULL")}, 1000)
		})
	})
}

func TestLoadFailures(t *testing.T) {
	onTargets(t, func(f fixture) {
		loader := f.bestLoader()
		table := newTable("t", 1, integer("id"), text("name"))
		f.create(table)
		f.commit()
		f.run("each is undone alone", func(f fixture) {
			attempt := func(before string, rows Rows) error {
				return f.c.Attempt(f.ctx, func() error { f.c.Queue(before); return f.load(table, rows) })
			}
			f.fails(attempt("", f.counted(table, 0, 20_000, func() error { return errSource })), Other, "source failed")
			f.fails(attempt("SELECT * FROM shop.absent", f.counted(table, 0, 20_000, nil)), Missing, "absent")
			f.fails(attempt("INSERT INTO shop.t VALUES (5)", f.counted(table, 0, 200_000, nil)), Duplicate, "duplicate")
			if attempt("", pieces(f.rowOf(table, "1", "cut short")[:12])) == nil {
				f.Error("part of a row was accepted")
			}
			f.ok(attempt("", f.counted(table, 0, 10, nil)))
			f.want("SELECT count(*) FROM shop.t", "10")
		})
		f.run("a refused value shows no token", func(f fixture) {
			narrow := edited(table, retyped(1, "character varying(1)"))
			narrow.Table = "narrow"
			f.create(narrow)
			err := f.load(narrow, f.counted(table, 0, 1, nil))
			if f.fails(err, Rejected, "too long"); strings.Contains(err.Error(), string(f.c.token)) {
				f.Error(err)
			}
		})
		f.run("a context that ends", func(f fixture) {
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			f = f.another()
			f.ctx = ctx
			if err := f.load(table, f.counted(table, 0, 5000, func() error { cancel(); return nil })); !errors.Is(err, context.Canceled) {
				f.Errorf("got %v", err)
			}
			f.c.Close()
		})
		if loader.Way != "gpfdist" {
			return
		}
		f.run("rows are counted", func(f fixture) {
			f.c.Begin()
			f.fails(f.c.pull(f.ctx, loader.feed, table.Quoted(), table.Names(), table.Types(), func(write func([]byte) error) error {
				return write([]byte("1\ta\n2\tb\n"))
			}), Transient, "1 were served by gpfdist, and 2 inserted")
		})
		f.run("a broken stream fails the statement", func(f fixture) {
			f.fails(f.load(table, f.counted(table, 0, 20_000, func() error { loader.Close(); return nil })), Transient, "")
			f.fails(f.c.Commit(f.ctx), Other, "rolled back")
		})
		f.ok(f.load(table, f.counted(table, 0, 10, nil)))
		f.want("SELECT count(*) FROM shop.t", "10")
	})
}

func TestLoadsRunTogetherAndLeaveTheCatalogAlone(t *testing.T) {
	onTargets(t, func(f fixture) {
		f.bestLoader()
		table := newTable("t", 1, integer("id"), text("name"))
		f.create(table)
		f.commit()
		var loads sync.WaitGroup
		for i := range 4 {
			f := f.another()
			loads.Go(func() {
				if err := errors.Join(f.load(table, f.counted(table, i*5000, (i+1)*5000, nil)), f.c.Commit(f.ctx)); err != nil {
					f.Error(err)
				}
			})
		}
		loads.Wait()

		const catalog = "SELECT oid, xmin FROM pg_class WHERE relnamespace = pg_my_temp_schema() ORDER BY 1"
		var before string
		for i := range 5 {
			f.ok(f.load(table, f.counted(table, -i-1, -i, nil)))
			f.commit()
			if i == 0 {
				before = f.get(catalog)
			}
		}
		f.want(catalog, before)
		f.want("SELECT count(*) FROM shop.t", "20005")
	})
}

func TestExternalTablesAreBounded(t *testing.T) {
	onGreenplum(t, func(f fixture) {
		f.allowGpfdist()
		feed := f.loader(LoaderOptions{}, "gpfdist", "").feed
		f.c.Begin()
		for i := range maxExternals + 2 {
			f.c.external(feed, []string{fmt.Sprintf("bit(%d)", i+1)})
		}
		f.want("SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()", strconv.Itoa(maxExternals))
	})
}

func TestChooseLoader(t *testing.T) {
	onTargets(t, func(f fixture) {
		if !f.c.Greenplum {
			f.loader(LoaderOptions{Mode: "on"}, "copy", "not Greenplum")
			return
		}
		f.allowGpfdist()
		f.loader(LoaderOptions{Mode: "off"}, "copy", "turned off")
		f.loader(LoaderOptions{Mode: "on"}, "gpfdist", "gpfdist://").Close()

		// This stands for a proxy that leads nowhere.
		dead, err := net.Listen("tcp", "127.0.0.1:0")
		f.ok(err)
		defer dead.Close()
		f.loader(LoaderOptions{Listen: dead.Addr().String()}, "copy", "cannot listen")
		if l := f.loader(LoaderOptions{Advertise: dead.Addr().String()}, "copy", "cannot read from"); strings.Contains(l.Reason, string(f.c.token)) {
			f.Error(l.Reason)
		}

		f.admin.Exec(f, "ALTER ROLE "+f.admin.User+" NOCREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')")
		f.loader(LoaderOptions{Mode: "auto"}, "copy", "CREATEEXTTABLE")
		_, err = f.c.ChooseLoader(f.ctx, f.c, LoaderOptions{Mode: "on"})
		f.fails(err, Other, "CREATEEXTTABLE")
		f.want("SHOW statement_timeout", "0")
	})
}

func onPrivateGreenplum(t *testing.T, options dbtest.Options, test func(f fixture)) {
	dbtest.EachTargetBuild(t, func(t *testing.T, b dbtest.Build) {
		if !b.IsGreenplum() {
			t.Skip("needs Greenplum")
		}
		f := newFixture(t, dbtest.PrivateTarget(t, b, options))
		f.allowGpfdist()
		test(f)
	})
}

func TestGpfdists(t *testing.T) {
	onPrivateGreenplum(t, dbtest.Options{TLS: true}, func(f fixture) {
		f.loader(LoaderOptions{}, "copy", "in the clear")
		certFile, keyFile, err := f.admin.Server.EnableGpfdists()
		f.ok(err)
		f.loader(LoaderOptions{CertFile: certFile, KeyFile: keyFile, CAFile: f.admin.Server.CAFile}, "gpfdist", "gpfdists://")
		table := newTable("t", 1, integer("id"), text("name"))
		f.create(table)
		f.ok(f.load(table, f.counted(table, 0, 20_000, nil)))
		f.want("SELECT count(*) FROM shop.t", "20000")
	})
}

func TestCrashDuringLoad(t *testing.T) {
	onPrivateGreenplum(t, dbtest.Options{}, func(f fixture) {
		f.loader(LoaderOptions{}, "gpfdist", "")
		table := newTable("t", 1, integer("id"), text("name"))
		f.create(table)
		f.commit()
		cluster := f.admin.Server
		for _, node := range []*dbtest.Node{cluster.Segments[1], cluster.Coordinator} {
			f.fails(f.load(table, f.counted(table, 0, 50_000, func() error { node.Kill(); return nil })), Transient, "")
			f.c.Close()
			f.ok(cluster.Restart())
			f = f.another()
			f.want("SELECT count(*) FROM shop.t", "0")
		}
		f.ok(f.load(table, f.counted(table, 0, 50_000, nil)))
		f.commit()
		f.want("SELECT count(*) FROM shop.t", "50000")
	})
}

func TestLoaderAddresses(t *testing.T) {
	local := &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 5}
	for given, want := range map[LoaderOptions]gpfdist.Options{
		{}:                                       {Listen: "192.0.2.1:0", Advertise: "192.0.2.1"},
		{Listen: ":80", Advertise: "etl"}:        {Listen: "192.0.2.1:80", Advertise: "etl"},
		{Listen: "0.0.0.0:80", Advertise: ":81"}: {Listen: "0.0.0.0:80", Advertise: "192.0.2.1:81"},
		{Listen: "::1"}:                          {Listen: "[::1]:0", Advertise: "::1"},
	} {
		if got, ok := given.resolve(local); !ok || got != want {
			t.Errorf("%+v gave %+v", given, got)
		}
	}
	if _, ok := (LoaderOptions{}).resolve(&net.UnixAddr{}); ok {
		t.Error("a Unix socket gave an address")
	}
}
