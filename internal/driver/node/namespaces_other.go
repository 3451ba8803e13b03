//go:build !linux

package node

import (
	"context"
	"errors"
)

func (d *namespaces) start(context.Context, launch) error {
	return errors.New("the namespace driver needs Linux")
}
func (d *namespaces) running(context.Context, string) (bool, error) { return false, nil }
func (d *namespaces) wait(context.Context, string) error            { return nil }
func (d *namespaces) stop(context.Context, string) error            { return nil }
