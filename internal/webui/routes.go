package webui

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/snapshot"
	"github.com/joust-dev/joust/internal/webui/wire"
)

func (s *Server) ownRoutes() []route {
	b := s.Backend
	return []route{
		{"GET " + wire.PathToken, auth.Read, s.runToken},
		{"GET " + wire.PathSocket, auth.Read, s.socket},
		{"POST " + wire.PathLogs, auth.Read, s.streamLogs},
		{"GET /workloads/{name}/metrics", auth.Read, func(w http.ResponseWriter, r *http.Request) error {
			s.WorkloadMetrics(w, r)
			return nil
		}},
		{"GET " + wire.PathSnapshot, auth.Read, s.snapshot},
		{"GET " + wire.PathState, auth.Read, answer(func(r *http.Request) (*view.State, error) {
			return b.State(r.Context())
		})},
		{"GET " + wire.PathObjects, auth.Read, answer(func(r *http.Request) ([]view.ObjectList, error) {
			return b.Objects(r.Context())
		})},
		{"GET " + wire.PathObject, auth.Read, answer(func(r *http.Request) (string, error) {
			return b.ObjectYAML(r.Context(), r.FormValue("kind"), r.FormValue("name"))
		})},
		{"POST " + wire.PathExec, auth.Change, call(b.ExecCommand)},
		{"POST " + wire.PathChat, auth.Change, s.chat},
		{"POST " + wire.PathSync, auth.Change, action(func(ctx context.Context, _ struct{}) error {
			return b.Sync(ctx)
		})},
		{"POST " + wire.PathStop, auth.Change, action(func(ctx context.Context, _ struct{}) error {
			return b.Stop(ctx)
		})},
		{"POST " + wire.PathTrigger, auth.Change, action(func(ctx context.Context, t wire.Target) error {
			if _, err := s.resource(ctx, t.Resource); err != nil {
				return err
			}
			return b.Trigger(ctx, t.Resource)
		})},
		{"POST " + wire.PathCancel, auth.Change, action(func(ctx context.Context, t wire.Target) error {
			return b.Cancel(ctx, t.Resource)
		})},
		{"POST " + wire.PathEnable, auth.Change, action(func(ctx context.Context, e wire.Enable) error {
			return b.SetEnabled(ctx, e.Enabled, e.Resources...)
		})},
		{"POST " + wire.PathTriggerMode, auth.Change, action(func(ctx context.Context, m wire.TriggerMode) error {
			return b.SetTriggerMode(ctx, m.Mode, m.Resources...)
		})},
		{"POST " + wire.PathClick, auth.Change, action(func(ctx context.Context, c wire.Click) error {
			return b.Click(ctx, c.Button, c.Inputs)
		})},
		{"POST " + wire.PathArgs, auth.Change, action(func(ctx context.Context, a wire.Args) error {
			return b.SetArgs(ctx, a.Args)
		})},
	}
}

// answer serves a reply as JSON.
func answer[Reply any](ask func(*http.Request) (Reply, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		reply, err := ask(r)
		if err != nil {
			return err
		}
		return writeJSON(w, reply)
	}
}

// call is answer for a request with a JSON body.
func call[Request, Reply any](do func(context.Context, Request) (Reply, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := readJSON(w, r, &request); err != nil {
			return err
		}
		return answer(func(r *http.Request) (Reply, error) { return do(r.Context(), request) })(w, r)
	}
}

// action is call with nothing to reply.
func action[Request any](do func(context.Context, Request) error) handler {
	return call(func(ctx context.Context, request Request) (struct{}, error) { return struct{}{}, do(ctx, request) })
}

func (s *Server) resource(ctx context.Context, name string) (*view.Resource, error) {
	state, err := s.Backend.State(ctx)
	if err != nil {
		return nil, err
	}
	if r := state.Resource(name); r != nil {
		return r, nil
	}
	return nil, statusError{http.StatusNotFound, fmt.Errorf("resource %q does not exist", name)}
}

// chat passes on only the body, so that the web port's token and cookies never reach a model's server.
func (s *Server) chat(w http.ResponseWriter, r *http.Request) error {
	inner := r.Clone(r.Context())
	inner.URL, inner.Header = &url.URL{Path: "/v1/chat/completions"}, http.Header{"Content-Type": {"application/json"}}
	s.Models.ServeHTTP(w, inner)
	return nil
}

func (s *Server) runToken(w http.ResponseWriter, _ *http.Request) error {
	return write(w, "text/plain; charset=utf-8", []byte(s.Guard.RunToken()))
}

// streamLogs answers with a wire.LogBatch a line.
func (s *Server) streamLogs(w http.ResponseWriter, r *http.Request) error {
	var query view.LogQuery
	if err := readJSON(w, r, &query); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	started := false
	err := s.Backend.ReadLogs(r.Context(), query, func(lines []logs.Line) error {
		started = true
		if err := json.NewEncoder(w).Encode(wire.Pack(lines)); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
	if started || r.Context().Err() != nil {
		return nil
	}
	return err
}

func (s *Server) snapshot(w http.ResponseWriter, r *http.Request) error {
	format, contentType := snapshot.JSON, "application/json"
	if r.FormValue("format") == string(snapshot.HTML) {
		format, contentType = snapshot.HTML, "text/html; charset=utf-8"
		w.Header().Set("Content-Disposition", `attachment; filename="snapshot.html"`)
	}
	body, err := snapshot.Take(r.Context(), s.Backend, s.Store, format)
	if err != nil {
		return err
	}
	return write(w, contentType, body)
}
