package cli

import (
	"errors"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/isolate"
)

// useIsolation gives options the checkout's own namespace, which the Tiltfile and its commands then see too.
func useIsolation(options *controller.Options) error {
	if options.Namespace != "" {
		return errors.New("--namespace cannot go with --isolate, which chooses the namespace itself")
	}
	options.Isolate, options.Namespace = true, isolate.Namespace(options.Tiltfile)
	return nil
}
