package view

import (
	"context"
	"time"

	"github.com/joust-dev/joust/internal/logs"
)

// Backend is a daemon as front ends know it, in the same process or over its web port.
// Its errors are written for users.
type Backend interface {
	State(ctx context.Context) (*State, error)
	// Watch calls show with the state now and after changes, skipping those that show is too slow for.
	// It returns when ctx ends or the daemon is lost.
	Watch(ctx context.Context, show func(*State)) error
	// Logs returns the daemon's log store, or a copy of it that is kept up until ctx ends.
	Logs(ctx context.Context) *logs.Store
	// ReadLogs passes the lines that q selects to take, in batches, oldest first.
	ReadLogs(ctx context.Context, q LogQuery, take func([]logs.Line) error) error
	// Sync returns once every save made before the call shows in State, as pending at least.
	Sync(ctx context.Context) error

	Trigger(ctx context.Context, resource string) error
	// Cancel stops the update under way.
	Cancel(ctx context.Context, resource string) error
	SetEnabled(ctx context.Context, enabled bool, resources ...string) error
	SetTriggerMode(ctx context.Context, mode int32, resources ...string) error
	// Click presses a button. Inputs that are left out keep their defaults; a bool is "true" or "false".
	Click(ctx context.Context, button string, inputs map[string]string) error
	SetArgs(ctx context.Context, args []string) error
	// Stop asks the daemon to end.
	Stop(ctx context.Context) error

	// Objects lists the API's objects, by kind.
	Objects(ctx context.Context) ([]ObjectList, error)
	// ObjectYAML has secrets scrubbed.
	ObjectYAML(ctx context.Context, kind, name string) (string, error)
	// ExecCommand returns what to run on this machine in order to run req's command where the resource runs.
	ExecCommand(ctx context.Context, req ExecRequest) (*Command, error)
}

// LogQuery selects log lines. The zero value selects all that are kept.
type LogQuery struct {
	Resources []string    `json:"resources,omitempty"`
	Span      string      `json:"span,omitempty"`
	Source    logs.Source `json:"source,omitempty"`
	Pod       string      `json:"pod,omitempty"`
	Container string      `json:"container,omitempty"`
	Level     logs.Level  `json:"level,omitempty"`
	Since     time.Time   `json:"since,omitzero"`
	// Grep is a regular expression.
	Grep string `json:"grep,omitempty"`
	// After is a cursor.
	After uint64 `json:"after,omitempty"`
	// Tail, if set, starts with only that many of the latest lines.
	Tail *int `json:"tail,omitempty"`
	// Follow goes on until ctx ends.
	Follow bool `json:"follow,omitempty"`
}

// ObjectList names the objects of one kind.
type ObjectList struct {
	Kind  string   `json:"kind"`
	Names []string `json:"names"`
}

// ExecRequest asks to run a command in a resource's container or environment.
type ExecRequest struct {
	Resource string `json:"resource"`
	// Pod and Container default to the newest ready pod and its first container.
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// Args default to a shell.
	Args []string `json:"args,omitempty"`
	TTY  bool     `json:"tty,omitempty"`
}

// Command is a process to run, attached to the caller's terminal.
type Command struct {
	Args []string `json:"args"`
	Dir  string   `json:"dir,omitempty"`
	// Env is added to the caller's own.
	Env []string `json:"env,omitempty"`
}
