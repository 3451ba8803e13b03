// Package snapshot records a daemon's resources and logs, with secrets scrubbed,
// as JSON in Tilt's format or as one HTML file that opens offline.
package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/tiltview"
	"github.com/joust-dev/joust/internal/webui/wire"
)

// Format is a kind of snapshot file.
type Format string

// The formats.
const (
	JSON Format = "json"
	HTML Format = "html"
)

// FormatOf returns the format that a file's name asks for.
func FormatOf(path string) Format {
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".html" || ext == ".htm" {
		return HTML
	}
	return JSON
}

type file struct {
	View      *tiltview.View `json:"view"`
	CreatedAt time.Time      `json:"createdAt"`
	Own       *own           `json:"joust,omitempty"`
}

// own is what Tilt's snapshots lack.
type own struct {
	State view.State               `json:"state"`
	Spans map[string]logs.SpanInfo `json:"spans"`
}

// Take returns a snapshot of the daemon now.
func Take(ctx context.Context, backend view.Backend, objects *store.Store, format Format) ([]byte, error) {
	state, err := backend.State(ctx)
	if err != nil {
		return nil, err
	}
	lines := backend.Logs(ctx)
	reader := tiltview.Reader{Store: objects, Logs: lines, StartedAt: state.Project.StartedAt}
	whole := reader.Next()
	data, err := json.Marshal(file{View: whole, CreatedAt: time.Now(), Own: &own{*state, whole.LogList.Origins}})
	if err != nil {
		return nil, err
	}
	data = append(Scrub(data, lines), '\n')
	if format == HTML {
		return Page(data)
	}
	return data, nil
}

// Page turns a JSON snapshot, joust's or Tilt's, into an HTML one.
func Page(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte(doctype)) {
		return nil, errors.New("it is a web page already: open it in a browser")
	}
	var f file
	if err := json.Unmarshal(data, &f); err != nil && !isQuotedNumber(err) {
		return nil, fmt.Errorf("it is not a snapshot's JSON: %w", err)
	}
	if f.View == nil {
		return nil, errors.New(`it is not a snapshot, as it has no "view"`)
	}
	if f.Own == nil {
		f.Own = &own{State: *stateFromTilt(f.View)}
	}
	f.Own.State.Resources, f.View.LogList.Origins = withoutNil(f.Own.State.Resources), f.Own.Spans
	return render(wire.Snapshot{CreatedAt: f.CreatedAt, State: f.Own.State, Logs: wire.Pack(f.View.LogList.Lines())})
}

// isQuotedNumber recognises how Tilt writes 64-bit numbers. None is shown, and Unmarshal has read all the rest.
func isQuotedNumber(err error) bool {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	return ok && mismatch.Value == "string" && mismatch.Type.Kind() == reflect.Int64
}

func withoutNil[T any](list []*T) []*T {
	return slices.DeleteFunc(list, func(item *T) bool { return item == nil })
}

// Scrub takes the secrets out of the string values of compact JSON. It looks at what each
// string means, since a secret's quotes or backslashes are spelt otherwise in JSON.
func Scrub(data []byte, secrets *logs.Store) []byte {
	scrubbed := make([]byte, 0, len(data))
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(scrubbed, data...)
		}
		end := start + 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		literal, rest := data[start:end+1], data[end+1:]
		var text string
		if isKey := bytes.HasPrefix(rest, []byte(":")); !isKey && json.Unmarshal(literal, &text) == nil {
			if clean := secrets.Scrub(text); clean != text && !isTime(text) {
				literal, _ = json.Marshal(clean) // a string always can be
			}
		}
		scrubbed, data = append(append(scrubbed, data[:start]...), literal...), rest
	}
}

// isTime spares a timestamp whose digits happen to spell a numeric secret.
func isTime(text string) bool {
	_, err := time.Parse(time.RFC3339Nano, text)
	return err == nil
}
