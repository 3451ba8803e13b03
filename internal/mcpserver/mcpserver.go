// Package mcpserver offers a daemon's answers as tools of the Model Context Protocol.
package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/joust-dev/joust/internal/logprint"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/version"
	"github.com/joust-dev/joust/internal/view"
)

const (
	defaultTail = 200
	// maxLogBytes keeps an answer well within a model's context.
	maxLogBytes = 100 << 10
)

const instructions = `joust builds, deploys and runs this project's services, and updates them on each save.
After editing files, call wait: it returns once the edits are live, or with the cause of the failure.`

// Find returns the daemon. It is called for each request, so the server outlives restarts.
type Find func() (view.Backend, error)

// New returns a server with the tools status, logs, why, trigger and wait.
func New(find Find) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "joust", Version: version.Joust}, &mcp.ServerOptions{Instructions: instructions})
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	add(server, find, &mcp.Tool{Name: "status", Annotations: readOnly,
		Description: "List resources with their health and links, and the cause and last output of each failure."}, status)
	add(server, find, &mcp.Tool{Name: "logs", Annotations: readOnly,
		Description: "Read the latest build and runtime log lines."}, readLogs)
	add(server, find, &mcp.Tool{Name: "why", Annotations: readOnly,
		Description: "Explain a resource's last update: its cause, method and step times, and what it waits for now. " +
			"For a cluster, also its nodes, load balancers and tasks; for it and for pods with no node, the autoscaler's reasons."}, why)
	add(server, find, &mcp.Tool{Name: "trigger",
		Description: "Start an update of a resource. It does not wait; call wait for the result."}, trigger)
	add(server, find, &mcp.Tool{Name: "wait", Annotations: readOnly,
		Description: "Wait until every file saved so far is built, deployed and ready. If live is false, error and failure say why."}, wait)
	return server
}

// add registers a tool. The SDK derives and enforces its schemas from In and Out.
func add[In, Out any](server *mcp.Server, find Find, tool *mcp.Tool, run func(context.Context, view.Backend, In) (Out, error)) {
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (_ *mcp.CallToolResult, out Out, err error) {
		backend, err := find()
		if err == nil {
			out, err = run(ctx, backend, in)
		}
		return nil, out, err
	})
}

type statusInput struct {
	Resources []string `json:"resources,omitempty" jsonschema:"resource names; all if left out"`
}

func status(ctx context.Context, backend view.Backend, in statusInput) (*report.Status, error) {
	return report.Take(ctx, backend, in.Resources)
}

type resourceInput struct {
	Resource string `json:"resource" jsonschema:"the resource's name"`
}

func why(ctx context.Context, backend view.Backend, in resourceInput) (*report.Explanation, error) {
	return report.Why(ctx, backend, in.Resource)
}

type triggerOutput struct {
	Triggered string `json:"triggered"`
}

func trigger(ctx context.Context, backend view.Backend, in resourceInput) (triggerOutput, error) {
	return triggerOutput{in.Resource}, backend.Trigger(ctx, in.Resource)
}

type waitInput struct {
	Resources      []string `json:"resources,omitempty" jsonschema:"resource names; all if left out"`
	TimeoutSeconds uint32   `json:"timeoutSeconds,omitempty" jsonschema:"600 if left out"`
}

func wait(ctx context.Context, backend view.Backend, in waitInput) (*report.Status, error) {
	return report.WaitLive(ctx, backend, in.Resources, cmp.Or(time.Duration(in.TimeoutSeconds)*time.Second, report.DefaultTimeout))
}

type logsInput struct {
	Resources []string `json:"resources,omitempty" jsonschema:"resource names; all if left out"`
	Tail      uint16   `json:"tail,omitempty" jsonschema:"how many of the latest matching lines; 200 if left out"`
	Since     string   `json:"since,omitempty" jsonschema:"only lines this recent, such as 30s or 5m"`
	Level     string   `json:"level,omitempty" jsonschema:"the least grave level: debug, info, warn or error"`
	Grep      string   `json:"grep,omitempty" jsonschema:"a regular expression that lines must match"`
}

type logsOutput struct {
	Text string `json:"text"`
	// Truncated means that earlier lines were left out for size.
	Truncated bool `json:"truncated"`
}

func readLogs(ctx context.Context, backend view.Backend, in logsInput) (out logsOutput, err error) {
	query := view.LogQuery{Resources: in.Resources, Grep: in.Grep, Tail: new(int(cmp.Or(in.Tail, defaultTail)))}
	if query.Level, err = logs.ParseLevel(cmp.Or(in.Level, string(logs.Info))); err != nil {
		return out, err
	}
	if in.Since != "" {
		age, err := time.ParseDuration(in.Since)
		if err != nil {
			return out, fmt.Errorf("since: %w", err)
		}
		query.Since = time.Now().Add(-age)
	}
	state, err := backend.State(ctx)
	if err == nil {
		err = report.CheckNames(state, in.Resources)
	}
	if err != nil {
		return out, err
	}
	var text strings.Builder
	printer := logprint.New(&text, logprint.Options{NoNames: len(in.Resources) == 1})
	err = backend.ReadLogs(ctx, query, func(lines []logs.Line) error { return printer.Print(slices.Values(lines)) })
	if out.Text, out.Truncated = text.String(), text.Len() > maxLogBytes; out.Truncated {
		out.Text = strings.ToValidUTF8(out.Text[len(out.Text)-maxLogBytes:], "")
	}
	return out, err
}
