package target

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/plumline/plumline/internal/gpfdist"
)

// LoaderOptions say whether and how Greenplum's segments may pull rows from the daemon.
type LoaderOptions struct {
	// Mode is "auto" or empty to use gpfdist where it works, "on" to insist on it, or "off".
	Mode string
	// Listen and Advertise are a host, a :port, or both. The default is a free port of the address
	// from which the target is reached.
	Listen, Advertise string
	// CertFile and KeyFile turn gpfdists on, and CAFile makes it check the segments' certificates.
	CertFile, KeyFile, CAFile string
}

// A Loader is the way by which large loads reach a server.
type Loader struct {
	// Way is "copy" or "gpfdist".
	Way string
	// Reason says why, for people.
	Reason string

	server *Server
	feed   *gpfdist.Server
}

// probeTimeout bounds the wait for segments whose packets a firewall drops.
const probeTimeout = "5s"

// ChooseLoader finds out how Load should work on all of the server's connections, until the loader
// is closed. It probes on c, which must have no open transaction.
func (s *Server) ChooseLoader(ctx context.Context, c *Conn, o LoaderOptions) (*Loader, error) {
	switch {
	case !s.Greenplum:
		return &Loader{Way: "copy", Reason: "the target is not Greenplum"}, nil
	case o.Mode == "off":
		return &Loader{Way: "copy", Reason: "gpfdist is turned off"}, nil
	}
	feed, obstacle, err := c.startFeed(ctx, o)
	switch {
	case err != nil:
		return nil, err
	case obstacle != "" && o.Mode == "on":
		return nil, fmt.Errorf("target %s cannot load by gpfdist: %s", s.Address, obstacle)
	case obstacle != "":
		return &Loader{Way: "copy", Reason: obstacle}, nil
	}
	s.feed.Store(feed)
	return &Loader{Way: "gpfdist", Reason: "the segments reach " + feed.Origin(), server: s, feed: feed}, nil
}

// Close makes Load use COPY again, and fails the loads by gpfdist that are under way.
func (l *Loader) Close() {
	if l.feed != nil {
		l.server.feed.CompareAndSwap(l.feed, nil)
		l.feed.Close()
	}
}

// startFeed returns a gpfdist server that the segments have read from, or else what stands in the way.
func (c *Conn) startFeed(ctx context.Context, o LoaderOptions) (feed *gpfdist.Server, obstacle string, err error) {
	if _, encrypted := c.pg.Conn().(*tls.Conn); encrypted && o.CertFile == "" {
		return nil, "the target connection uses TLS, and gpfdist would send rows in the clear; give it a certificate and key", nil
	}
	options, ok := o.resolve(c.pg.Conn().LocalAddr())
	if !ok {
		return nil, "the target is reached by a Unix socket; give gpfdist an address that the segments can reach", nil
	}
	var network *net.OpError
	if feed, err = gpfdist.Listen(options); errors.As(err, &network) {
		return nil, fmt.Sprintf("gpfdist cannot listen on %s: %v", options.Listen, network.Err), nil
	} else if err != nil {
		return nil, "", err
	}
	if obstacle, err = c.probe(ctx, feed); obstacle != "" || err != nil {
		feed.Close()
		return nil, obstacle, err
	}
	return feed, "", nil
}

// resolve fills in the defaults, given this end of the connection to the target. It reports
// whether that gives the segments an address.
func (o LoaderOptions) resolve(local net.Addr) (gpfdist.Options, bool) {
	var own string
	if tcp, ok := local.(*net.TCPAddr); ok {
		own = tcp.IP.String()
	}
	host, port := splitAddress(o.Listen)
	if host == "" {
		host = own
	}
	if port == "" {
		port = "0"
	}
	advertise, advertisedPort := splitAddress(o.Advertise)
	if advertise == "" {
		if advertise = host; net.ParseIP(host).IsUnspecified() {
			advertise = own
		}
	}
	ok := host != "" && advertise != ""
	if advertisedPort != "" {
		advertise = net.JoinHostPort(advertise, advertisedPort)
	}
	return gpfdist.Options{
		Listen: net.JoinHostPort(host, port), Advertise: advertise, CertFile: o.CertFile, KeyFile: o.KeyFile, CAFile: o.CAFile,
	}, ok
}

func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// probe loads one row. Every segment that takes part asks for rows, so each must reach the feed.
func (c *Conn) probe(ctx context.Context, feed *gpfdist.Server) (obstacle string, err error) {
	c.Begin()
	c.Queuef("SET LOCAL statement_timeout = '%s'", probeTimeout)
	c.Queue("CREATE TEMP TABLE plumline_probe (c0 integer)" + c.Distributed())
	failure := c.pull(ctx, feed, "pg_temp.plumline_probe", []string{"c0"}, []string{"integer"},
		func(write func([]byte) error) error { return write([]byte("1\n")) })
	var failed *StatementError
	if failure != nil && !errors.As(failure, &failed) {
		return "", failure
	}
	if err := c.Rollback(ctx); err != nil || failure == nil {
		return "", err
	}
	var pg *pgconn.PgError
	if errors.As(failure, &pg) && pg.Code == "42501" && strings.Contains(pg.Message, "external") {
		return fmt.Sprintf("the role may not create external tables; to allow it, run ALTER ROLE %s CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')",
			Quote(c.config.User)), nil
	}
	return fmt.Sprintf("the segments cannot read from %s: %s", feed.Origin(), Cause(failure)), nil
}
