package resource

import (
	"context"
	"errors"
	"fmt"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Errors that an action's error may wrap.
var (
	ErrUnknown  = errors.New("does not exist")
	ErrDisabled = errors.New("is currently disabled")
)

// Sync returns once the statuses reflect every earlier write to the store.
func (c *Controller) Sync(ctx context.Context) error { return c.do(ctx, func() error { return nil }) }

// Trigger asks for an update, whatever the trigger mode.
func (c *Controller) Trigger(ctx context.Context, name string) error {
	return c.act(ctx, []string{name}, func(t *tracked) error {
		if t.disabled {
			return fmt.Errorf("resource %q %w", name, ErrDisabled)
		}
		t.trigger()
		return nil
	})
}

// Cancel stops the update under way.
func (c *Controller) Cancel(ctx context.Context, name string) error {
	return c.act(ctx, []string{name}, func(t *tracked) error {
		if t.run == nil {
			return fmt.Errorf("resource %q is not updating", name)
		}
		t.run.cancel(errCancelled)
		return nil
	})
}

// SetTriggerMode overrides the resources' trigger mode until the Tiltfile changes it.
func (c *Controller) SetTriggerMode(ctx context.Context, mode int32, names ...string) error {
	if mode < tiltv1.TriggerModeAuto || mode > tiltv1.TriggerModeAutoWithManualInit {
		return fmt.Errorf("trigger mode %d is not from 0 to 3", mode)
	}
	return c.act(ctx, names, func(t *tracked) error { t.mode = mode; return nil })
}

// act applies action to each resource, or to none if one is unknown.
func (c *Controller) act(ctx context.Context, names []string, action func(*tracked) error) error {
	return c.do(ctx, func() error {
		for _, name := range names {
			if t := c.resources[name]; t == nil || t.obj == nil {
				return fmt.Errorf("resource %q %w", name, ErrUnknown)
			}
		}
		for _, name := range names {
			c.touched[c.resources[name]] = struct{}{}
			if err := action(c.resources[name]); err != nil {
				return err
			}
		}
		return nil
	})
}
