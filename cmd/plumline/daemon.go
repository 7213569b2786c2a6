package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/plumline/plumline"
	"github.com/plumline/plumline/internal/admin"
	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/preflight"
	"github.com/plumline/plumline/internal/status"
)

// reloadPatience bounds the checks of new settings.
const reloadPatience = time.Minute

// A daemon runs one pipeline at a time behind one port. A reload stops the pipeline and starts another,
// which resumes as after any stop.
type daemon struct {
	log     *slog.Logger
	load    func() (config.Config, error)
	server  *admin.Server
	hangups <-chan os.Signal
}

// A generation is a pipeline with the settings that it was made from.
type generation struct {
	*plumline.Pipeline
	cfg config.Config
}

func (d *daemon) run(ctx context.Context) error {
	cfg, err := d.load()
	if err != nil {
		return err
	}
	g, err := d.prepare(cfg)
	if err != nil {
		return err
	}
	if d.server, err = admin.Listen(g.cfg.Listen); err != nil {
		return err
	}
	defer d.server.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer notify("STOPPING=1")
	d.log.Info("starting", "version", version(), "status_page", "http://"+d.server.Addr())
	// The port answers during the checks, so that a probe does not take a slow start for a dead process.
	d.publish(ctx, g)
	err = preflight.Admit(ctx, cfg, preflight.Follow, d.log)
	for g != nil && err == nil && ctx.Err() == nil {
		g, err = d.serve(ctx, g)
	}
	return err
}

func (d *daemon) prepare(cfg config.Config) (*generation, error) {
	if len(cfg.AllLoads()) > 0 {
		return nil, usageError{plumline.ErrLoads}
	}
	p, err := plumline.New(cfg, d.log)
	if err != nil {
		return nil, usageError{err}
	}
	return &generation{p, cfg}, nil
}

func (d *daemon) publish(ctx context.Context, g *generation) {
	d.server.Serve(ctx, admin.NewHandler(g, admin.Options{
		MaxLag: g.cfg.MaxLag, Token: g.cfg.ControlToken, Version: version(), ErrNoTable: plumline.ErrNoTable,
	}))
}

// serve runs a generation to its end, and returns its successor if a reload ended it.
func (d *daemon) serve(ctx context.Context, g *generation) (next *generation, err error) {
	ctx, stop := context.WithCancel(ctx)
	d.publish(ctx, g)
	// Ready means started, not loaded: a first copy may take days.
	notify("READY=1")
	var beside sync.WaitGroup
	beside.Go(func() { display.Follow(ctx, g.Status, d.log) })
	beside.Go(func() { informSystemd(ctx, g.Status) })
	beside.Go(func() {
		next = d.awaitReload(ctx, g)
		stop()
	})
	err = g.Run(ctx)
	stop()
	beside.Wait()
	return next, err
}

// awaitReload returns the first acceptable successor that a SIGHUP brings, or nil when ctx ends.
func (d *daemon) awaitReload(ctx context.Context, current *generation) *generation {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.hangups:
		}
		switch next, err := d.successor(ctx, current); {
		case err != nil:
			d.log.Error("the new settings are refused, and the old ones stay in force", "error", err)
		case next == nil:
			d.log.Info("the settings have not changed")
		default:
			d.log.Info("reloading the settings")
			return next
		}
	}
}

// successor reads the settings again, and returns nil if they are the same.
func (d *daemon) successor(ctx context.Context, current *generation) (*generation, error) {
	cfg, err := d.load()
	if err != nil || reflect.DeepEqual(cfg, current.cfg) {
		return nil, err
	}
	cfg.NewSource = false // it was meant for the start
	if err := mayReplace(ctx, current, cfg); err != nil {
		return nil, err
	}
	return d.prepare(cfg)
}

// mayReplace lets problems pass that the current settings have too, as a reload may cure only some.
func mayReplace(ctx context.Context, current *generation, cfg config.Config) error {
	was := current.cfg
	moved := slices.ContainsFunc(cfg.Sources, func(s config.Source) bool {
		return slices.ContainsFunc(was.Sources, func(old config.Source) bool { return s.Name == old.Name && s.URL != old.URL })
	})
	if cfg.Listen != was.Listen || cfg.Source != was.Source || moved || cfg.Target != was.Target || cfg.Name != was.Name || cfg.StateDir != was.StateDir {
		return errors.New("a change of source, target, name, state_dir or listen needs a restart")
	}
	ctx, cancel := context.WithTimeout(ctx, reloadPatience)
	defer cancel()
	report := preflight.Check(ctx, cfg)
	if len(report.Problems) > 0 {
		if err := errors.Join(report.Beyond(preflight.Check(ctx, current.cfg)), ctx.Err()); err != nil {
			return err
		}
	}
	if current.Status().State == status.Paused {
		return errors.New("a reload would end the pause; run `plumline resume` first")
	}
	return nil
}
