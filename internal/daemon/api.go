package daemon

import (
	"github.com/joust-dev/joust/internal/apiserver"
	"github.com/joust-dev/joust/internal/controller/session"
	"github.com/joust-dev/joust/internal/controller/togglebutton"
	"github.com/joust-dev/joust/internal/controller/uiresource"
)

// wireProjections starts what shows resources as Tilt's kinds.
func (d *Daemon) wireProjections() error {
	sessions, err := session.New(d.Env, d.startedAt, d.options.Timeout)
	if err != nil {
		return err
	}
	d.run(sessions.Run)
	d.run(uiresource.New(d.Env).Run)
	d.run(togglebutton.New(d.Env).Run)
	return nil
}

// wireAPI serves the store until every other part has stopped, since a child may call it as it ends.
func (d *Daemon) wireAPI() error {
	d.api = apiserver.NewHandler(d.Env.Store)
	server, err := apiserver.Start(d.api)
	if err != nil {
		return err
	}
	d.onStop(func() { _ = server.Close() }) // clients recognise an entry that is left behind
	if err := server.Publish(d.Env.Port); err != nil {
		d.Env.Log().Warnf("Commands such as `joust get` will not find this daemon: %v", err)
	}
	return nil
}
