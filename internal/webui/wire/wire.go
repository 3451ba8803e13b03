// Package wire holds the messages of joust's own routes on the web port.
// web/src/wire.gen.ts is generated from them.
package wire

//go:generate go test -run TestTypeScriptIsCurrent . -update

import (
	"time"

	"github.com/joust-dev/joust/internal/view"
)

// ServerHeader is on every reply, so that a client can tell joust from whatever else has the port.
const ServerHeader = "X-Joust"

// The routes.
const (
	PathToken    = "/joust/token"
	PathState    = "/joust/state"
	PathSocket   = "/joust/socket"
	PathLogs     = "/joust/logs"
	PathObjects  = "/joust/objects"
	PathObject   = "/joust/object"
	PathSnapshot = "/joust/snapshot"

	PathSync        = "/joust/sync"
	PathTrigger     = "/joust/trigger"
	PathCancel      = "/joust/cancel"
	PathEnable      = "/joust/enable"
	PathTriggerMode = "/joust/trigger-mode"
	PathClick       = "/joust/click"
	PathArgs        = "/joust/args"
	PathStop        = "/joust/stop"
	PathExec        = "/joust/exec"
	// PathChat is the gateway's /v1/chat/completions.
	PathChat = "/joust/chat"
)

// Frame is what the daemon sends on the websocket. It sends the next only when this one is acknowledged.
type Frame struct {
	State *Delta     `json:"state,omitempty"`
	Logs  *LogUpdate `json:"logs,omitempty"`
	// Objects means that some API object has changed.
	Objects bool `json:"objects,omitempty"`
}

// Request is what a client sends on the websocket.
type Request struct {
	Ack bool `json:"ack,omitempty"`
	// Logs replaces the subscription.
	Logs *Subscription `json:"logs,omitempty"`
	// Objects starts or stops word of changes to API objects.
	Objects *bool `json:"objects,omitempty"`
}

// Subscription says which lines a page shows.
type Subscription struct {
	// ID comes back in each update, so that those of an earlier subscription can be told apart.
	ID int `json:"id"`
	// Query is nil when no log is on show. Its Tail and Follow must not be set.
	Query *view.LogQuery `json:"query,omitempty"`
}

// Placement says where the lines of a LogUpdate go.
type Placement string

// The placements. A page first gets the newest lines, then earlier ones while no new ones wait.
// One that falls behind starts over in the same way, so it never lags.
const (
	Replace Placement = "replace"
	Append  Placement = "append"
	Prepend Placement = "prepend"
)

// History says whether a page has the beginning of its log.
type History string

// The states of a page's history.
const (
	HistoryLoading  History = "loading"
	HistoryComplete History = "complete"
	// HistoryCut means that the daemon has more lines than a page holds.
	HistoryCut History = "cut"
)

// LogUpdate changes the lines that a page holds.
type LogUpdate struct {
	ID        int       `json:"id"`
	Placement Placement `json:"placement"`
	Batch     LogBatch  `json:"batch"`
	History   History   `json:"history"`
	// Error says why the subscription was refused.
	Error string `json:"error,omitempty"`
}

// Target names the resource of a trigger or a cancel.
type Target struct {
	Resource string `json:"resource"`
}

// Enable switches resources on or off.
type Enable struct {
	Resources []string `json:"resources"`
	Enabled   bool     `json:"enabled"`
}

// TriggerMode overrides the trigger mode of resources.
type TriggerMode struct {
	Resources []string `json:"resources"`
	Mode      int32    `json:"mode"`
}

// Click presses a button.
type Click struct {
	Button string            `json:"button"`
	Inputs map[string]string `json:"inputs,omitempty"`
}

// Args replaces the Tiltfile's arguments.
type Args struct {
	Args []string `json:"args"`
}

// Snapshot is what the page of a snapshot shows in place of a daemon.
type Snapshot struct {
	CreatedAt time.Time  `json:"createdAt"`
	State     view.State `json:"state"`
	Logs      LogBatch   `json:"logs"`
}
