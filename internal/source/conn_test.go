package source_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/dbtest"
	"github.com/plumline/plumline/internal/source"
)

func TestSessionIgnoresGlobals(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, `CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1), (2), (3);
			SET @mode = @@GLOBAL.sql_mode;
			SET GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1, GLOBAL time_zone = '+05:00', GLOBAL autocommit = 0,
				GLOBAL sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'`)
		defer src.Exec(t, `SET GLOBAL sql_select_limit = DEFAULT, GLOBAL max_join_size = DEFAULT,
			GLOBAL time_zone = DEFAULT, GLOBAL autocommit = 1, GLOBAL sql_mode = @mode`)
		conn := connect(t, src.URL)
		const odd = "it's \\ \x00 😀"
		got := valueOf(t, conn, "SELECT FROM_UNIXTIME(1), @@autocommit, NULL, "+source.QuoteString(odd))
		if want := "1970-01-01 00:00:01|1||" + odd; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if rows, err := conn.Query(t.Context(), "SELECT * FROM "+src.Name+".a"); err != nil || len(rows) != 3 {
			t.Errorf("got %v, %v", rows, err)
		}
	})
}

func TestRows(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, `CREATE TABLE a (i MEDIUMINT, u BIGINT UNSIGNED, f FLOAT, d DECIMAL(5,2), n INT, at DATETIME(6), tm TIME(1), s CHAR(1) CHARSET latin1);
			INSERT INTO a VALUES (-5, 18446744073709551615, 0.1, -1.5, NULL, '2024-02-29 01:02:03.000004', '-837:00:01.5', 'é');
			CREATE TABLE many AS SELECT 1 n;`+strings.Repeat("INSERT INTO many SELECT n FROM many;", 13))
		conn := connect(t, src.URL)
		var got string
		must(t, conn.Rows(t.Context(), "SELECT * FROM "+src.Name+".a", func(packet []byte) error {
			cells, err := conn.Cells(packet)
			for _, cell := range cells {
				got += cell.Literal + string(cell.Bytes) + "|"
			}
			return err
		}))
		if want := "-5|18446744073709551615|1.0000000149011612e-01|-1.50|NULL|'2024-02-29 01:02:03.000004'|'-837:00:01.500000'|\xe9|"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := valueOf(t, conn, "SELECT s FROM "+src.Name+".a"); got != "é" {
			t.Errorf("after Rows, Query gives %q", got)
		}

		var rows int
		allocations := testing.AllocsPerRun(1, func() {
			rows = 0
			must(t, conn.Rows(t.Context(), "SELECT * FROM "+src.Name+".many", func([]byte) error { rows++; return nil }))
		})
		if rows != 8192 || allocations > 100 {
			t.Errorf("%d rows took %v allocations", rows, allocations)
		}

		for _, sql := range []string{"SELECT * FROM %s.none", "SELECT none FROM %s.a"} {
			if err := conn.Rows(t.Context(), fmt.Sprintf(sql, src.Name), nil); !source.DefinitionChanged(err) || conn.Closed() {
				t.Errorf("%s: got %v", sql, err)
			}
		}
		stop := errors.New("stop")
		if err := conn.Rows(t.Context(), "SELECT * FROM "+src.Name+".many", func([]byte) error { return stop }); !errors.Is(err, stop) || !conn.Closed() {
			t.Errorf("got %v", err)
		}
	})
}

func TestLargePackets(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		src.Exec(t, "SET GLOBAL max_allowed_packet = 64 << 20")
		conn := connect(t, src.URL)
		// With its length in front, each falls on or beside the end of the buffer or of a part.
		for _, size := range []int{256<<10 - 4, 256<<10 - 3, 1<<24 - 5, 1 << 24} {
			rows, err := conn.Query(t.Context(), fmt.Sprintf("SELECT CONCAT(REPEAT('a', %d), 'z')", size-1))
			if err != nil || len(rows) != 1 || rows[0][0] != strings.Repeat("a", size-1)+"z" {
				t.Fatalf("%d bytes came back changed: %v", size, err)
			}
		}
		if got := valueOf(t, conn, "SELECT LENGTH('"+strings.Repeat("a", 1<<24)+"')"); got != fmt.Sprint(1<<24) {
			t.Errorf("the server got %s bytes", got)
		}
	})
}

func TestSilence(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		stalled := -1
		r := startRelay(t, src.Server.Addr, func(connection int, fromServer bool, data []byte) []byte {
			if strings.Contains(string(data), "stall here") {
				stalled = connection
			}
			if fromServer && connection == stalled {
				return nil
			}
			return data
		})
		s, err := open(t, r.url(src)+"?ssl-mode=disabled")
		must(t, err)
		s.Patience = 300 * time.Millisecond
		conn := connectTo(t, s)
		if got := valueOf(t, conn, "SELECT SLEEP(0.8)"); got != "0" {
			t.Errorf("a slow statement gave %s", got)
		}
		wantError(t, conn.Exec(t.Context(), "SELECT 'stall here'"), true, "timeout")

		conn = connectTo(t, s)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := conn.Exec(ctx, "DO SLEEP(5)"); !errors.Is(err, context.DeadlineExceeded) || !conn.Closed() {
			t.Errorf("got %v", err)
		}

		conn = connectTo(t, s)
		src.Exec(t, "KILL "+valueOf(t, conn, "SELECT CONNECTION_ID()"))
		wantError(t, conn.Exec(t.Context(), "DO SLEEP(1)"), true)
	})
}

func TestBinlogPackets(t *testing.T) {
	dbtest.EachSource(t, func(t *testing.T, src *dbtest.Source) {
		start, err := connect(t, src.URL).End(t.Context())
		must(t, err)
		src.Exec(t, "CREATE TABLE landmark (id INT)")
		end, err := connect(t, src.URL).End(t.Context())
		must(t, err)
		if end.Order <= start.Order || end.Order >= source.OrderOf("binlog.999999", 4) || end.Server == "" || end.ByGTID {
			t.Errorf("got %+v, then %+v", start, end)
		}
		dump := func(file string, id uint32) *source.Conn {
			conn := connect(t, src.URL)
			must(t, conn.Exec(t.Context(), "SET @master_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4"))
			command := binary.LittleEndian.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(start.Offset))
			must(t, conn.Command(t.Context(), append(binary.LittleEndian.AppendUint32(append(command, 0, 0), id), file...)))
			return conn
		}
		caughtUp := func(id uint32) *source.Conn {
			conn := dump(start.File, id)
			for {
				packet, err := conn.ReadPacket(10 * time.Second)
				must(t, err)
				if strings.Contains(string(packet), "landmark") {
					if conn.Buffered() {
						t.Error("a packet is buffered after the last event")
					}
					return conn
				}
			}
		}
		if _, err := caughtUp(1).ReadPacket(20 * time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) || !source.Transient(err) {
			t.Errorf("on a timeout, got %v", err)
		}
		conn := caughtUp(2)
		time.AfterFunc(20*time.Millisecond, conn.Close)
		if _, err := conn.ReadPacket(0); !errors.Is(err, net.ErrClosed) {
			t.Errorf("on Close, got %v", err)
		}
		_, err = dump("purged.000001", 3).ReadPacket(10 * time.Second)
		if answer, ok := errors.AsType[*mysql.MyError](err); !ok || answer.Code != 1236 || source.Transient(err) {
			t.Errorf("for a missing file, got %v", err)
		}
	})
}
