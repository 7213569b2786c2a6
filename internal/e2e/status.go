package e2e

import (
	"encoding/json"
	"slices"
	"time"
)

// Status is the documented part of GET /status. It is declared apart from the product's own struct,
// so that renaming a field there fails a test here.
type Status struct {
	State      string  `json:"state"`
	LagSeconds float64 `json:"lag_seconds"`
	Position   struct {
		GTID   string `json:"gtid"`
		File   string `json:"file"`
		Offset uint64 `json:"offset"`
	} `json:"position"`
	Tables []TableStatus `json:"tables"`
}

// TableStatus is one table in a Status.
type TableStatus struct {
	Name       string `json:"name"`
	State      string `json:"state"`
	Reason     string `json:"reason"`
	Copies     int    `json:"copies"`
	RowsCopied int64  `json:"rows_copied"`
	Inserts    int64  `json:"inserts"`
	Updates    int64  `json:"updates"`
	Deletes    int64  `json:"deletes"`
}

// Status asks the running daemon.
func (d *Daemon) Status() (Status, error) {
	var status Status
	body, err := d.Get("/status", time.Minute)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Table finds a table by "database.table".
func (s Status) Table(name string) (TableStatus, bool) {
	if i := slices.IndexFunc(s.Tables, func(t TableStatus) bool { return t.Name == name }); i >= 0 {
		return s.Tables[i], true
	}
	return TableStatus{}, false
}
