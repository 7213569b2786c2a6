package mysqltarget

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/plumline/plumline/internal/source"
)

// ErrHalfDone says that the old table is gone, and that the statement in the message is still to be run.
var ErrHalfDone = errors.New("the old table is gone, and this statement must be run by hand")

func code(err error) uint16 {
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		return answer.Code
	}
	return 0
}

// A Refusal says that the server has refused or changed some row.
type Refusal struct {
	// Message is the server's own, and may quote a value.
	Message string
}

var (
	quotedValue  = regexp.MustCompile(`(?s)(value|entry|text|string):? ['"].*?['"]( for (column|key|function) | at position |$)`)
	rowNumber    = regexp.MustCompile(` at row \d+`)
	faultyColumn = regexp.MustCompile("[Cc]olumn (?:`[^`]*`\\.)*['`](.*?)['`]( |$)")
)

func (r *Refusal) Error() string { return quotedValue.ReplaceAllString(r.Message, "$1$2") }

// Column returns the column at fault, if the server names it.
func (r *Refusal) Column() string {
	if match := faultyColumn.FindStringSubmatch(r.Error()); match != nil {
		return match[1]
	}
	return ""
}

func refuse(message string) *Refusal { return &Refusal{rowNumber.ReplaceAllString(message, "")} }

// rowFaults are the errors of single rows that have no SQLSTATE to say so.
var rowFaults = []uint16{
	mysql.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD, mysql.ER_INVALID_CHARACTER_STRING, mysql.ER_NO_PARTITION_FOR_GIVEN_VALUE,
	3643, // the geometry's SRID
	3819, // a CHECK on MySQL
	3854, // text that cannot be converted
}

// harmless lists the warnings that are about a statement, and not its rows: deprecated syntax and
// names, and statement-based logging.
var harmless = []string{"1287", "1592", "1681", "3719"}

// judge is the one place that interprets what becomes of a statement that writes rows. A warning is a
// refusal too: LOAD DATA LOCAL only warns of the rows that it changes or leaves out, and even a strict
// INSERT only notes that it rounds.
func (c *Conn) judge(ctx context.Context, outcome source.Outcome, err error) error {
	answer, ok := errors.AsType[*mysql.MyError](err)
	if ok && (slices.Contains([]string{"01", "22", "23", "45"}, answer.State[:2]) || slices.Contains(rowFaults, answer.Code)) {
		return refuse(answer.Message)
	}
	if err != nil || outcome.Warnings == 0 {
		return err
	}
	warnings, err := c.Query(ctx, "SHOW WARNINGS")
	for _, warning := range warnings {
		if !slices.Contains(harmless, warning[1]) {
			return refuse(cmp.Or(warning[2], "warning "+warning[1]))
		}
	}
	if err == nil && len(warnings) < outcome.Warnings {
		return errors.New("the server hides some of its warnings, which may be of changed values; raise max_error_count there")
	}
	return err
}
