package daemon

import (
	"context"
	"strconv"

	"github.com/joust-dev/joust/internal/control"
	"github.com/joust-dev/joust/internal/controller/cmd"
	"github.com/joust-dev/joust/internal/controller/filewatch"
	"github.com/joust-dev/joust/internal/xdg"
)

// wireHost starts the controllers of this machine's processes and files.
func (d *Daemon) wireHost() *filewatch.Controller {
	cmds := cmd.New(d.Env)
	d.steppers["Cmd"] = cmds
	d.run(cmds.Run)

	poll, _ := strconv.ParseBool(xdg.Setting("WATCH_POLL"))
	watches := filewatch.New(d.Env, poll)
	d.run(watches.Run)
	return watches
}

// watchedUpdater makes Sync cover the whole way from a save to the scheduler.
type watchedUpdater struct {
	control.Updater
	watches *filewatch.Controller
}

func (u watchedUpdater) Sync(ctx context.Context) error {
	if err := u.watches.Sync(ctx); err != nil {
		return err
	}
	return u.Updater.Sync(ctx)
}
