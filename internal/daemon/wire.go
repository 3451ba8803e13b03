package daemon

import "github.com/joust-dev/joust/internal/controller/resource"

// wire makes every part of the daemon and starts it. Each area has a file of its own.
func (d *Daemon) wire() error {
	// Steppers: each adds itself to d.steppers.
	watches := d.wireHost()
	d.wireImages()
	d.wireKube()
	d.wireTiltfiles()
	d.wireModels()
	if err := d.wireWorkloads(); err != nil {
		return err
	}

	// The scheduler and what is projected from its conclusions.
	resources := resource.New(d.Env, d.steppers)
	d.run(resources.Run)
	if err := d.wireProjections(); err != nil {
		return err
	}
	d.wireView(watchedUpdater{resources, watches})

	// Servers.
	if err := d.wireAPI(); err != nil {
		return err
	}
	return d.wireWeb()
}
