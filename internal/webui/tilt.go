package webui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/snapshot"
	"github.com/joust-dev/joust/internal/webui/tiltview"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// tiltFrameTime is the least time between frames that Tilt's clients are used to.
const tiltFrameTime = 200 * time.Millisecond

func (s *Server) tiltRoutes() []route {
	const buttons = "/proxy/apis/tilt.dev/v1alpha1/uibuttons"
	return []route{
		{"GET /api/view", auth.Read, s.tiltView},
		{"GET /api/websocket_token", auth.Read, s.runToken},
		{"GET /ws/view", auth.Read, s.tiltSocket},
		{"GET /api/snapshot/", auth.Read, s.snapshot},
		{"GET /api/dump/engine", auth.Read, s.dumpEngine},
		{"GET /api/dump/runtime", auth.Read, s.dumpRuntime},
		{"GET /api/dump/profile/{name}", auth.Read, s.dumpProfile},
		{"POST /api/trigger", auth.Change, s.tiltTrigger},
		{"POST /api/override/trigger_mode", auth.Change, s.tiltTriggerMode},
		{"POST /api/set_tiltfile_args", auth.Change, s.tiltArgs},
		// joust has no telemetry.
		{"POST /api/analytics", auth.Read, discard},
		{"POST /api/analytics_opt", auth.Read, discard},
		{"GET " + buttons, auth.Read, s.proxy},
		{"GET " + buttons + "/{name}", auth.Read, s.proxy},
		{"GET " + buttons + "/{name}/status", auth.Read, s.proxy},
		{buttons, auth.Change, s.proxy},
		{buttons + "/{name}", auth.Change, s.proxy},
		{buttons + "/{name}/status", auth.Change, s.proxy},
	}
}

func (s *Server) proxy(w http.ResponseWriter, r *http.Request) error {
	http.StripPrefix("/proxy", http.MaxBytesHandler(s.API, maxBody)).ServeHTTP(w, r)
	return nil
}

func discard(http.ResponseWriter, *http.Request) error { return nil }

func (s *Server) tiltReader(ctx context.Context) (*tiltview.Reader, error) {
	state, err := s.Backend.State(ctx)
	if err != nil {
		return nil, err
	}
	return &tiltview.Reader{Store: s.Store, Logs: s.Backend.Logs(ctx), StartedAt: state.Project.StartedAt}, nil
}

func (s *Server) tiltView(w http.ResponseWriter, r *http.Request) error {
	reader, err := s.tiltReader(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, reader.Next())
}

func (s *Server) tiltSocket(w http.ResponseWriter, r *http.Request) error {
	reader, err := s.tiltReader(r.Context())
	if err != nil {
		return err
	}
	return talk(w, r, func(ctx context.Context, hangUp func(), conn *websocket.Conn) {
		go func() {
			defer hangUp()
			for {
				if _, _, err := conn.ReadMessage(); err != nil {
					return
				}
			}
		}()
		for view := reader.Next(); ctx.Err() == nil; view = reader.Await(ctx) {
			if send(conn, view) != nil {
				return
			}
			pace.Sleep(ctx, tiltFrameTime)
		}
	})
}

// dumpEngine serves every object, by kind: the store is all the state there is.
func (s *Server) dumpEngine(w http.ResponseWriter, r *http.Request) error {
	// The extension list_dependencies reads this much of Tilt's own state.
	type manifest struct {
		Name                 string
		ResourceDependencies []string
	}
	targets := map[string]struct{ Manifest manifest }{}
	dump := map[string]any{"ManifestTargets": targets}
	s.Store.Snapshot(func(objects store.Reader, _ uint64) {
		for _, kind := range apis.Kinds() {
			dump[kind.Name] = objects.Objects(kind)
		}
		for _, r := range store.List[joustv1.Resource](objects) {
			if r.Spec.Type != joustv1.ResourceTiltfile {
				targets[r.Name] = struct{ Manifest manifest }{manifest{r.Name, r.Spec.DependsOn}}
			}
		}
	})
	body, err := json.Marshal(dump)
	if err != nil {
		return err
	}
	return write(w, "application/json", snapshot.Scrub(body, s.Backend.Logs(r.Context())))
}

func (s *Server) tiltTrigger(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Names []string `json:"manifest_names"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if len(request.Names) != 1 {
		return fmt.Errorf("manifest_names must hold exactly one name, and holds %d", len(request.Names))
	}
	resource, err := s.resource(r.Context(), request.Names[0])
	if err != nil {
		return err
	}
	if resource.Status.Disabled {
		return write(w, "text/plain; charset=utf-8", fmt.Appendf(nil, "resource %q is currently disabled", resource.Name))
	}
	return s.Backend.Trigger(r.Context(), resource.Name)
}

func (s *Server) tiltTriggerMode(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Names []string `json:"manifest_names"`
		Mode  int32    `json:"trigger_mode"`
	}
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if len(request.Names) == 0 {
		return errors.New("manifest_names must hold at least one name")
	}
	return s.Backend.SetTriggerMode(r.Context(), request.Mode, request.Names...)
}

func (s *Server) tiltArgs(w http.ResponseWriter, r *http.Request) error {
	var args []string
	if err := readJSON(w, r, &args); err != nil {
		return err
	}
	return s.Backend.SetArgs(r.Context(), args)
}
