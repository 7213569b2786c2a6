package admin

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// trusted is the context key that marks a connection from the daemon's own user or root.
type trusted struct{}

// guard admits the private socket, which no browser can reach, and the token, which no other site has.
func guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := []byte(r.Header.Get("Authorization"))
		if r.Context().Value(trusted{}) != nil || token != "" && subtle.ConstantTimeCompare(given, []byte("Bearer "+token)) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "not allowed; run plumline on the daemon's host as its user or as root, "+
			"or give both sides the same control_token", http.StatusForbidden)
	})
}

// isLocalName reports whether a Host header is one that no other site can have. A page that has
// pointed its own name at 127.0.0.1 still sends that name.
func isLocalName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	host = strings.ToLower(host)
	return err == nil || host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
