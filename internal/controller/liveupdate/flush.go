package liveupdate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/panics"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// warmDelay keeps the opening of connections, which the first save would otherwise wait for, out of the start.
const warmDelay = 500 * time.Millisecond

// catchUp starts to serve the running containers that owe files. The caller holds u.mu.
func (u *unit) catchUp(pass *controller.Pass, update *tiltv1.LiveUpdate) {
	for _, c := range u.running() {
		switch {
		case c.busy || c.stuck != "":
		case len(c.owed) == 0:
			if !c.warmed {
				c.warmed = true
				u.background.Go(c.warm)
			}
		case time.Now().Before(c.retryAt):
			pass.After(time.Until(c.retryAt))
		default:
			c.busy = true
			u.background.Go(func() {
				log := u.env.Logs.Span(logs.SpanInfo{ID: controller.SpanID(update), Resource: controller.ResourceOf(update), Source: logs.Build})
				err := panics.Catch(func() error { return u.flush(c.ctx, update, c, log, true) })
				u.mu.Lock()
				defer u.mu.Unlock()
				defer u.loop.Wake(u.name)
				c.busy = false
				if c.stuck != "" && err != nil {
					log.Errorf("%s: %v", c.label, err)
				}
				// With an empty journal a rebuild would change nothing, and would only fail again.
				if _, unusable := errors.AsType[*agent.UnusableError](err); unusable && len(u.journal) > 0 && c.ctx.Err() == nil {
					u.fail("UpdateFailed", fmt.Sprintf("%s cannot be updated: %v", c.label, err))
				}
			})
		}
	}
}

func (c *container) warm() {
	if !pace.Sleep(c.ctx, warmDelay) {
		return
	}
	select {
	case c.turn <- struct{}{}:
		_ = panics.Catch(func() error { return c.connect(c.ctx) }) // a save will try again, and say what is wrong
		<-c.turn
	default:
	}
}

// connect needs the container's turn. The session outlives ctx.
func (c *container) connect(ctx context.Context) error {
	if c.session != nil && !c.session.Closed() {
		return nil
	}
	life, end := context.WithCancel(c.ctx)
	stop := context.AfterFunc(ctx, end)
	session, err := agent.Connect(life, c.reach)
	if stop(); err != nil {
		end()
		return err
	}
	c.session = session
	return nil
}

// flush sends a container what it owes, and records how that went.
func (u *unit) flush(ctx context.Context, update *tiltv1.LiveUpdate, c *container, log *logs.Span, named bool) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	u.mu.Lock()
	owed, retrying := maps.Clone(c.owed), c.unreachable != ""
	if len(owed) == 0 {
		u.mu.Unlock()
		return nil
	}
	// Should the daemon end halfway, the next one must know that these may have arrived.
	sent := holdings{}
	for path := range owed {
		sent[path] = ""
	}
	u.remember(c, sent)
	u.mu.Unlock()
	if named {
		info := log.Info()
		info.Prefix = "[" + c.label + "] "
		log = u.env.Logs.Span(info)
	}
	defer log.Flush()
	paths := slices.Sorted(maps.Keys(owed))
	// Taken before the files are read, a fingerprint can only make them seem older than they are.
	for _, path := range paths {
		sent[path] = fingerprint(path)
	}
	if !retrying {
		log.Infof("Syncing %s", describe(&update.Spec, paths))
	}
	err := c.deliver(ctx, &update.Spec, paths, log)

	u.mu.Lock()
	defer u.mu.Unlock()
	_, unusable := errors.AsType[*agent.UnusableError](err)
	_, ran := errors.AsType[*agent.RunError](err)
	c.unreachable = ""
	switch {
	case err == nil:
		maps.DeleteFunc(c.owed, func(path string, changes int) bool { return owed[path] == changes })
		c.stuck, c.syncedAt, c.retryDelay, c.warmed = "", time.Now(), 0, !c.session.Closed()
	case c.ctx.Err() != nil:
		return nil // the container has gone, and its successor owes the files
	case ctx.Err() != nil:
		c.stuck = "the update was stopped"
	case unusable || ran:
		// The paths stay owed, so that the next save repeats the steps that they trigger.
		c.stuck = err.Error()
	default:
		c.retryDelay = min(max(2*c.retryDelay, 100*time.Millisecond), 2*time.Second)
		c.unreachable, c.retryAt = err.Error(), time.Now().Add(c.retryDelay)
	}
	if err == nil {
		u.remember(c, sent)
	}
	return err
}

// deliver needs the container's turn.
func (c *container) deliver(ctx context.Context, spec *tiltv1.LiveUpdateSpec, paths []string, log *logs.Span) error {
	engine, onEngine := c.reach.(engineContainer)
	restart := spec.Restart == tiltv1.LiveUpdateRestartStrategyAlways
	steps := triggered(spec, paths)
	update := agent.Update{Output: log, Restart: restart && !onEngine, OnRun: func(i int) {
		if log.Flush(); !steps[i].EchoOff {
			log.Infof("Running: %s", process.Display(steps[i].Args))
		}
	}}
	for _, path := range paths {
		if f, ok := destination(spec, path); ok {
			update.Files = append(update.Files, f)
		}
	}
	for _, step := range steps {
		update.Runs = append(update.Runs, step.Args)
	}
	err := c.apply(ctx, update)
	if failed, ok := errors.AsType[*agent.RunError](err); ok {
		if step := steps[failed.Index]; !step.EchoOff {
			return fmt.Errorf("the command `%s` failed: %w", process.Brief(step.Args), err)
		}
		return fmt.Errorf("a run() step failed: %w", err)
	}
	if err == nil && restart && onEngine {
		c.session.Close()
		err = engine.restart(ctx)
	}
	if err == nil && restart {
		log.Infof("Restarted")
	}
	return err
}

// apply tries once more if the connection turns out to have broken while it was idle.
func (c *container) apply(ctx context.Context, update agent.Update) error {
	for reused := c.session != nil && !c.session.Closed(); ; reused = false {
		if err := c.connect(ctx); err != nil {
			return err
		}
		if err := c.session.Apply(ctx, update); err == nil || !reused || !c.session.Closed() || ctx.Err() != nil {
			return err
		}
	}
}

func triggered(spec *tiltv1.LiveUpdateSpec, paths []string) []tiltv1.LiveUpdateExec {
	return slices.DeleteFunc(slices.Clone(spec.Execs), func(step tiltv1.LiveUpdateExec) bool {
		return len(step.TriggerPaths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return underAny(spec, step.TriggerPaths, path) })
	})
}

func describe(spec *tiltv1.LiveUpdateSpec, paths []string) string {
	const shown = 3
	var names []string
	for _, path := range paths[:min(len(paths), shown)] {
		names = append(names, shortPath(spec, path))
	}
	text := strings.Join(names, ", ")
	if len(paths) > shown {
		text += fmt.Sprintf(" and %d more", len(paths)-shown)
	}
	return text
}
