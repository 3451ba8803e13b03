package daemon

// wire makes every part of the daemon and starts it. Each area has a file of its own.
func (d *Daemon) wire() error {
	// Steppers: each adds itself to d.steppers.

	// The scheduler and what is projected from its conclusions.
	if err := d.wireProjections(); err != nil {
		return err
	}
	d.wireView(nil)

	// Servers.
	if err := d.wireAPI(); err != nil {
		return err
	}
	return nil
}
