package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/logprint"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/view"
)

type logsFlags struct {
	client        clientFlags
	query         view.LogQuery
	level, source string
	since         time.Duration
	tail          int
	asJSON        bool
}

func newLogsCommand() *cobra.Command {
	var f logsFlags
	cmd := &cobra.Command{
		Use:     "logs [RESOURCE...]",
		Short:   "Print the logs of the named resources, or of all",
		Long:    "Prints the lines that pass every filter. A line of JSON counts with the level that it states itself.",
		Example: "  joust logs api -f\n  joust logs --level error --since 5m\n  joust logs api --grep 'GET /users' --tail 20",
		RunE:    f.run,
	}
	f.client.register(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.query.Follow, "follow", "f", false, "Go on printing new lines")
	flags.StringVar(&f.level, "level", "", "Only lines of this level or worse: debug, info, warn or error")
	flags.StringVar(&f.source, "source", "all", "Only lines from this source: all, build or runtime")
	flags.DurationVar(&f.since, "since", 0, "Only lines this recent, such as 30s or 5m")
	flags.IntVar(&f.tail, "tail", -1, "Start with only this many of the latest lines; -1 is all")
	flags.StringVar(&f.query.Grep, "grep", "", "Only lines that match this regular expression")
	flags.StringVar(&f.query.Pod, "pod", "", "Only lines of this pod")
	flags.StringVarP(&f.query.Container, "container", "c", "", "Only lines of this container")
	flags.BoolVar(&f.asJSON, "json", false, "Print a JSON object for each line")
	return cmd
}

func (f *logsFlags) parse(cmd *cobra.Command, names []string) (q view.LogQuery, err error) {
	q = f.query
	q.Resources = names
	if q.Level, err = parseLevel(cmd, f.level); err != nil {
		return q, err
	}
	if q.Source, err = parseSource(f.source); err != nil {
		return q, err
	}
	switch {
	case f.since < 0:
		return q, fmt.Errorf("--since is %s, but must be positive", f.since)
	case f.tail < -1:
		return q, fmt.Errorf("--tail is %d, but must be -1 or more", f.tail)
	}
	if f.since > 0 {
		q.Since = time.Now().Add(-f.since)
	}
	if f.tail >= 0 {
		q.Tail = &f.tail
	}
	_, err = q.Filter()
	return q, err
}

func (f *logsFlags) run(cmd *cobra.Command, names []string) error {
	query, err := f.parse(cmd, names)
	if err != nil {
		return err
	}
	backend, err := f.client.backend(cmd)
	if err != nil {
		return err
	}
	if len(names) > 0 {
		state, err := backend.State(cmd.Context())
		if err != nil {
			return err
		}
		// Not an error: the resource may be about to be declared, or have left lines behind.
		if err := report.CheckNames(state, names); err != nil {
			cmd.PrintErrln("Warning:", err)
		}
	}
	if f.asJSON {
		return backend.ReadLogs(cmd.Context(), query, func(lines []logs.Line) error { return printJSONLines(cmd.OutOrStdout(), lines) })
	}
	printer := logprint.New(cmd.OutOrStdout(), logprint.Options{Color: useColor(), NoNames: len(names) == 1})
	return backend.ReadLogs(cmd.Context(), query, func(lines []logs.Line) error { return printer.Print(slices.Values(lines)) })
}

// jsonLine has the fields of `tilt logs --json`, of which progressID and buildEvent stay empty.
type jsonLine struct {
	Time       time.Time   `json:"time"`
	Resource   string      `json:"resource"`
	Level      logs.Level  `json:"level"`
	Message    string      `json:"message"`
	SpanID     string      `json:"spanID"`
	ProgressID string      `json:"progressID"`
	BuildEvent string      `json:"buildEvent"`
	Source     logs.Source `json:"source"`
	Pod        string      `json:"pod,omitempty"`
	Container  string      `json:"container,omitempty"`
}

func printJSONLines(w io.Writer, lines []logs.Line) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	for _, line := range lines {
		err := encoder.Encode(jsonLine{
			Time: line.Time, Resource: line.Span.Resource, Level: line.Level, Message: line.Text, SpanID: line.Span.ID,
			Source: cmp.Or(line.Span.Source, logs.Runtime), Pod: line.Span.Pod, Container: line.Span.Container,
		})
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
