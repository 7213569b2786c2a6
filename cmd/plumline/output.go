package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumline/plumline/internal/progress"
)

var (
	display  = progress.New(os.Stderr)
	logLevel slog.Level
	logJSON  bool
)

func addLogFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Func("log-level", "the least `level` to log: debug, info (default), warn or error", func(word string) error {
		if logLevel.UnmarshalText([]byte(word)) != nil {
			return errors.New("choose debug, info, warn or error")
		}
		return nil
	})
	flags.Func("log-format", "the log's `format`: text (default) or json", func(word string) error {
		if logJSON = word == "json"; !logJSON && word != "text" {
			return errors.New("choose text or json")
		}
		return nil
	})
}

// logger writes to standard error, above any progress bars.
func logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevel}
	if logJSON {
		return slog.New(slog.NewJSONHandler(display, options))
	}
	return slog.New(slog.NewTextHandler(display, options))
}

// reportFailure keeps a JSON log free of other lines.
func reportFailure(w io.Writer, err error) {
	if logJSON {
		logger().Error("failed", "error", err)
		return
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(w, "plumline:", strings.TrimSuffix(line, "\n"))
	}
}

var passwords = regexp.MustCompile(`(?i)(://[^:/]*:).*(@)|(password *=).*`)

// withoutSecrets is for cobra's errors, which quote a misplaced URL whole.
func withoutSecrets(text string) string { return passwords.ReplaceAllString(text, "$1$3***$2") }

func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
