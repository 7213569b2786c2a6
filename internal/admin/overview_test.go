package admin

import (
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/change"
	"github.com/plumline/plumline/internal/status"
)

func TestARowsKeyShowsOnlyInTheStatus(t *testing.T) {
	for _, key := range []string{"«secret»", "«a» secret «b»", "«a\nsecret»", "«cut off secret"} {
		p, reason := streaming(0, change.Failed), "the target rejects the row with key "+key
		p.status.LastError, p.status.Tables[1].Reason, p.status.Events = reason, reason, []status.Event{{Message: reason}}
		address := serve(t.Context(), t, p, "")
		for _, path := range []string{"/overview", "/metrics", "/readyz"} {
			if _, body := request(t, address, "GET "+path, ""); strings.Contains(body, "secret") {
				t.Errorf("%s shows the key: %s", path, body)
			}
		}
		if _, body := request(t, address, "GET /status", ""); strings.Count(body, "secret") != 3 {
			t.Errorf("/status lacks the key: %s", body)
		}
	}
}
