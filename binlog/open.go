package binlog

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/source"
)

// Start returns the position at which a first run begins: the present end of the binlog.
func Start(ctx context.Context, conn *source.Conn) (change.Position, error) {
	p, err := conn.End(ctx)
	if err != nil || p.ByGTID { // MySQL's GTID set may lag behind the offset, so FileCreated stays unset
		return p, err
	}
	server := conn.Server()
	if server.MariaDB {
		row, err := queryRow(ctx, conn, fmt.Sprintf("SELECT g, g IS NOT NULL FROM (SELECT BINLOG_GTID_POS(%s, %d) g) p", source.QuoteString(p.File), p.Offset))
		if err != nil {
			return p, err
		}
		p.GTID, p.ByGTID = row[0], row[1] == "1"
	}
	p.FileCreated, err = fileCreated(ctx, server, p.File)
	return p, err
}

func fileCreated(ctx context.Context, server *source.Server, file string) (uint32, error) {
	d, err := dumpFile(ctx, server, 0, place{file, firstOffset})
	if err != nil {
		return 0, err
	}
	d.Close()
	return d.created, nil
}

// replicaID is a server id from the upper half of the range, which people rarely assign.
func (o *Options) replicaID() uint32 {
	if o.ServerID != 0 {
		return o.ServerID
	}
	id := crc32.ChecksumIEEE([]byte(o.Pipeline)) | 1<<31
	if id == o.Server.ServerID {
		id ^= 1
	}
	return id
}

// resume starts the dump at From.
//
// On From's own server it goes by file where it can. That needs no search, and it cannot pass over
// transactions that were logged while GTIDs were off. A position with GTIDs says that its offset is
// exact by having a FileCreated.
func (r *reader) resume(ctx context.Context, conn *source.Conn) (err error) {
	from, server := r.From, r.Server
	if from.ByGTID {
		if r.history, err = parseHistory(server, from.GTID); err != nil {
			return fmt.Errorf("%w: %w", ErrDiverged, err)
		}
	}
	files, err := listFiles(ctx, conn)
	if err != nil {
		return err
	}
	own, present := from.Server == server.ID || from.Server == "" && !from.ByGTID, false
	if own {
		if present, err = checkFile(ctx, server, from, files); err != nil {
			return err
		}
	}
	switch {
	case present && (from.FileCreated != 0 || !from.ByGTID):
		r.dump, err = dumpFile(ctx, server, r.replicaID(), placeOf(from))
	case from.ByGTID && server.GTID && (own || from.GTID != ""):
		var end change.Position
		if end, err = conn.End(ctx); err == nil {
			r.exactFrom = end.Order
			r.dump, err = r.history.dump(ctx, conn, r.replicaID())
		}
	case own && !present:
		err = fmt.Errorf("%w: %s was purged, and the source's binlog now starts with %s", ErrPurged, from.File, files[0].file)
	case from.ByGTID && !server.GTID:
		err = fmt.Errorf("%w: the position is a GTID set, and %s has gtid_mode off", ErrDiverged, server.Endpoint)
	default:
		err = fmt.Errorf("%w: %s belongs to server %s, but %s is server %s, and no GTIDs relate the two",
			ErrDiverged, placeOf(from), from.Server, server.Endpoint, server.ID)
	}
	return err
}

// checkFile reports whether a position's own server still has its file. It is an error if the
// server has written other contents under that name, or may yet.
func checkFile(ctx context.Context, server *source.Server, p change.Position, files []place) (present bool, err error) {
	i := slices.IndexFunc(files, func(f place) bool { return f.file == p.File })
	if i < 0 {
		if last := files[len(files)-1]; placeOf(p).order() > last.order() {
			return false, fmt.Errorf("%w: the binlog was reset: it now ends in %s, before %s", ErrPurged, last.file, p.File)
		}
		return false, nil
	}
	if p.FileCreated != 0 {
		created, err := fileCreated(ctx, server, p.File)
		if err != nil {
			return false, err
		}
		if created != p.FileCreated {
			return false, fmt.Errorf("%w: the binlog was reset, and %s is now another file of that name", ErrPurged, p.File)
		}
	}
	if files[i].offset < p.Offset {
		return false, fmt.Errorf("%w: %s was read up to %d but has only %d bytes, as after a crash with sync_binlog off or a restore",
			ErrDiverged, p.File, p.Offset, files[i].offset)
	}
	return true, nil
}
