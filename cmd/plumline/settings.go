package main

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/admin"
	"github.com/plumline/plumline/internal/config"
)

const (
	defaultConfig = "plumline.yaml"
	keyAnnotation = "setting"
)

// addSetting adds a flag for a config key. The value stays text, so that config alone parses it.
func addSetting(cmd *cobra.Command, name, key, usage string) {
	cmd.Flags().String(name, "", usage)
	_ = cmd.Flags().SetAnnotation(name, keyAnnotation, []string{key})
}

func addSwitch(cmd *cobra.Command, name, key, usage string) {
	cmd.Flags().Bool(name, false, usage)
	_ = cmd.Flags().SetAnnotation(name, keyAnnotation, []string{key})
}

func addConfig(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringP("config", "c", "", "a YAML, TOML or JSON `file` (default ./"+defaultConfig+", unless --source is given)")
}

// addSettings adds the flags that say what is replicated, and where to.
func addSettings(cmd *cobra.Command) {
	addConfig(cmd)
	addSetting(cmd, "source", "source", "the `URL` mysql://user:password@host:3306/database")
	addSetting(cmd, "target", "target", "a libpq `URL` or keyword string; for one-time loads also mysql://...")
	addSetting(cmd, "source-password-file", "source_password_file", "a `file` that holds the source's password")
	addSetting(cmd, "target-password-file", "target_password_file", "a `file` that holds the target's password")
	addSetting(cmd, "name", "name", "the pipeline's `name` on the target (default: the source database's)")
	addSetting(cmd, "target-schema", "target_schema", "the `schema` for the tables (default: named after the source database)")
	addSetting(cmd, "databases", "databases", "`patterns` for further databases, joined by commas")
	addSetting(cmd, "include", "include", "`patterns` for the only tables to replicate, such as shop.order*,shop.users")
	addSetting(cmd, "exclude", "exclude", "`patterns` for tables to leave out")
	addSetting(cmd, "grant", "grant", "the `roles` that may read every table")
	addSwitch(cmd, "keep-case", "keep_case", "keep the case of names instead of folding them to lower case")
	addSwitch(cmd, "adopt", "adopt", "take over tables that already exist on the target, and replace their rows")
}

func addStateDir(cmd *cobra.Command) {
	addSetting(cmd, "state-dir", "state_dir", "the `directory` for the local checkpoint (default ~/.local/state/plumline)")
}

// addLoadSettings adds the flags of the commands that copy tables.
func addLoadSettings(cmd *cobra.Command) {
	addSettings(cmd)
	addStateDir(cmd)
	addSetting(cmd, "readers", "snapshot.readers", "the `number` of source connections that copy tables (default 4)")
	addSetting(cmd, "chunk-size", "snapshot.chunk_size", "the `size` of one key range of a copy (default 32MiB)")
	addSetting(cmd, "gpfdist", "gpfdist.mode", "the `mode` of loading Greenplum through its segments: auto (default), on or off")
	cmd.Flags().Bool("new-source", false, "accept another server or database than the last run's, and copy all tables from it")
}

// addClientSettings adds the flags that find a running daemon.
func addClientSettings(cmd *cobra.Command) {
	addConfig(cmd)
	addSetting(cmd, "listen", "listen", "the daemon's `address` (default 127.0.0.1:7586)")
}

// settings returns a pipeline's complete and valid settings.
func settings(cmd *cobra.Command) (config.Config, error) {
	cfg, err := config.Load(configFile(cmd), givenFlags(cmd)...)
	if err == nil {
		err = addTransfer(cmd, &cfg)
	}
	if err == nil {
		err = cfg.Validate()
	}
	if err == nil {
		_, err = plumline.New(cfg, logger())
	}
	if err != nil {
		return cfg, usageError{err}
	}
	cfg.NewSource, _ = cmd.Flags().GetBool("new-source")
	// The collector would let the heap double. The rest of the budget is for the program's own text.
	debug.SetMemoryLimit(int64(cfg.Memory - 56*config.MiB))
	return cfg, nil
}

// client returns a client of the daemon that the settings name.
func client(cmd *cobra.Command) (*admin.Client, config.Config, error) {
	cfg, err := config.LoadClient(configFile(cmd), givenFlags(cmd)...)
	if err != nil {
		return nil, cfg, usageError{err}
	}
	return admin.NewClient(cfg.Listen, cfg.ControlToken), cfg, nil
}

// configFile leaves ./plumline.yaml alone when --source names another pipeline, which must not get
// that file's passwords and rules.
func configFile(cmd *cobra.Command) string {
	named, _ := cmd.Flags().GetString("config")
	if named = cmp.Or(named, os.Getenv("PLUMLINE_CONFIG")); named != "" || cmd.Flags().Changed("source") {
		return named
	}
	if _, err := os.Stat(defaultConfig); err != nil {
		return ""
	}
	return defaultConfig
}

func givenFlags(cmd *cobra.Command) (given []config.Flag) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		for _, key := range f.Annotations[keyAnnotation] {
			given = append(given, config.Flag{Name: f.Name, Key: key, Value: f.Value.String()})
		}
	})
	return given
}

// durationFlag adds a flag for a length of time, which cannot be negative.
func durationFlag(cmd *cobra.Command, name string, value time.Duration, usage string) *time.Duration {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if value, err = time.ParseDuration(text); err != nil || value < 0 {
			return errors.New("write a time with its unit, such as 30s or 2h")
		}
		return nil
	})
	return &value
}
