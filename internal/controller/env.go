// Package controller is what the controllers in its subpackages are made of.
//
// A controller is a level-triggered function that a Loop calls for each object of one
// kind, and the only writer of that kind's status. Long-running work goes in Tasks.
// A kind that takes part in a resource's update is also a Stepper.
// Controllers meet only in the store: none imports another.
package controller

import (
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/state"
	"github.com/joust-dev/joust/internal/store"
)

// Env is what every controller of a daemon shares.
type Env struct {
	Store *store.Store
	Logs  *logs.Store
	// State may be nil.
	State *state.Store
	// Runner runs every command on this machine.
	Runner *process.Runner
	Options
}

// Options are the choices that a daemon was started with.
type Options struct {
	// Subcommand is up, ci, down, docker-prune or alpha tiltfile-result.
	Subcommand string
	// Tiltfile is the absolute path of the main file, and Args are its first arguments.
	Tiltfile string
	Args     []string
	// Host and Port are the web UI's. Host is also the default of forwards and endpoints.
	Host string
	Port int
	// KubeContext and Namespace override the kubeconfig's.
	KubeContext string
	Namespace   string
	// UpdateMode is auto, image (no live update), container or exec.
	UpdateMode          string
	DisablePortForwards bool
	// Fresh makes first updates ignore what State remembers.
	Fresh bool
	// Isolate gives this checkout its own namespace, Compose projects, image names and local ports.
	Isolate bool
	// Color asks commands for coloured output.
	Color bool
	// StateDir is a private folder for this project's files. It may not exist yet.
	StateDir string
}

// Watches reports whether saves cause updates. Under ci they do not.
func (o *Options) Watches() bool { return o.Subcommand != "ci" }

// NewEnv returns an Env with empty stores and no stored state.
func NewEnv(options Options) *Env {
	runner := process.NewRunner(process.Options{Color: options.Color})
	return &Env{Store: store.New(), Logs: logs.New(), Runner: runner, Options: options}
}
