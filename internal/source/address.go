package source

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPort = "3306"
	urlForm     = "mysql://user:password@host:3306/database"
)

// Address says where a source is and how to log in.
type Address struct {
	User     string
	Database string

	// password is behind a pointer so that no fmt verb prints it, even inside another struct.
	password *string
	hosts    []string // each is host:port
	socket   string
	tls      tlsOptions
	// target marks the address of a server that loads write to.
	target bool
}

// ParseURL reads a mysql:// or mariadb:// URL. Its errors quote nothing from the URL, since in a
// malformed one any part may belong to the password.
func ParseURL(text string) (Address, error) {
	a, err := parseURL(text)
	if err != nil {
		return Address{}, fmt.Errorf("source URL: %w", err)
	}
	return a, nil
}

// ParseTargetURL is ParseURL for a server that is written to.
func ParseTargetURL(text string) (Address, error) {
	a, err := parseURL(text)
	if err != nil {
		return Address{}, fmt.Errorf("target URL: %w", err)
	}
	a.target = true
	return a, nil
}

func (a Address) role() string {
	if a.target {
		return "target"
	}
	return "source"
}

var errEscape = errors.New("a % is not followed by two hex digits; write a literal % as %25")

func parseURL(text string) (Address, error) {
	var a Address
	scheme, rest, _ := strings.Cut(text, "://")
	if !strings.EqualFold(scheme, "mysql") && !strings.EqualFold(scheme, "mariadb") {
		return a, errors.New("it must look like " + urlForm)
	}
	at := strings.LastIndexByte(rest, '@')
	if at <= 0 || rest[0] == ':' {
		return a, errors.New("it names no user; write " + urlForm)
	}
	login, rest := rest[:at], rest[at+1:]
	if strings.ContainsAny(login, "/?") {
		return a, errors.New("in a user name or password write / as %2F and ? as %3F; after the host write @ as %40")
	}
	user, password, _ := strings.Cut(login, ":")
	rest, query, _ := strings.Cut(rest, "?")
	hosts, database, _ := strings.Cut(rest, "/")
	for _, part := range []*string{&user, &password, &database} {
		var err error
		if *part, err = url.PathUnescape(*part); err != nil {
			return a, errEscape
		}
	}
	a.User, a.password, a.Database = user, &password, database
	if err := a.parseParameters(query); err != nil {
		return a, err
	}
	if a.socket != "" {
		if hosts != "" && hosts != "localhost" {
			return a, errors.New("it has both a host and a socket; leave one out")
		}
		return a, nil
	}
	for host := range strings.SplitSeq(hosts, ",") {
		endpoint, err := parseHost(host)
		if err != nil {
			return a, err
		}
		a.hosts = append(a.hosts, endpoint)
	}
	return a, nil
}

func parseHost(text string) (string, error) {
	if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
		text += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		host, err = url.PathUnescape(host)
	}
	if err != nil || host == "" || strings.ContainsAny(host, "() ") {
		return "", errors.New("a host must look like db1, db1:3306 or [::1]:3306")
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("a port must be a number from 1 to 65535")
	}
	return net.JoinHostPort(host, port), nil
}

// parameters maps each URL parameter to the field that holds it.
func (a *Address) parameters() map[string]*string {
	return map[string]*string{
		"socket":   &a.socket,
		"ssl-mode": (*string)(&a.tls.mode),
		"ssl-ca":   &a.tls.ca,
		"ssl-cert": &a.tls.cert,
		"ssl-key":  &a.tls.key,
	}
}

func (a *Address) parseParameters(query string) error {
	fields := a.parameters()
	for i, pair := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' }) {
		name, text, _ := strings.Cut(pair, "=")
		field := fields[name]
		if field == nil {
			return fmt.Errorf("parameter %d is unknown; the known ones are %s",
				i+1, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		var err error
		if *field, err = url.PathUnescape(text); err != nil {
			return errEscape
		}
	}
	return a.tls.normalize()
}

// WithPassword returns the address with another password.
func (a Address) WithPassword(p string) Address {
	a.password = &p
	return a
}

func (a Address) secret() string {
	if a.password == nil {
		return ""
	}
	return *a.password
}

// endpoints lists the places to try, in order.
func (a Address) endpoints() []string {
	if a.socket != "" {
		return []string{a.socket}
	}
	return a.hosts
}

// String returns the URL without its password and TLS parameters.
func (a Address) String() string {
	text := "mysql://" + url.User(a.User).String() + "@" + strings.Join(a.hosts, ",") + "/" + url.PathEscape(a.Database)
	if a.socket != "" {
		text += "?socket=" + a.socket
	}
	return text
}
