package admin

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/plumline/plumline/internal/status"
)

// An overview is all that the page is told: the status without row data, and the answer of /readyz.
type overview struct {
	status.Status
	Ready bool `json:"ready"`
}

// rowKey is greedy, since a key may itself hold the marks that enclose it.
var rowKey = regexp.MustCompile(`(?s)«(.*»|.*)`)

func withoutKey(message string) string { return rowKey.ReplaceAllLiteralString(message, "«hidden»") }

func (h *handler) overview(w http.ResponseWriter, _ *http.Request) {
	s := h.current()
	s.LastError, s.Tables, s.Events = withoutKey(s.LastError), slices.Clone(s.Tables), slices.Clone(s.Events)
	for i := range s.Tables {
		s.Tables[i].Reason = withoutKey(s.Tables[i].Reason)
	}
	for i := range s.Events {
		s.Events[i].Message = withoutKey(s.Events[i].Message)
	}
	sendJSON(w, overview{s, s.Unready(h.MaxLag) == ""})
}
