// Package webui serves the web port: the app, joust's own routes and websocket, and the routes of Tilt
// that outside tools call. Package auth guards every route, and package client is the other end.
package webui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/wire"
)

const (
	maxBody       = 1 << 20
	maxHeaders    = 256 << 10 // browsers add the cookies of every app on localhost
	readTimeout   = 30 * time.Second
	shutdownGrace = 500 * time.Millisecond

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// Server is a daemon's web port.
type Server struct {
	Backend view.Backend
	// Store is read for Tilt's routes, which serve API objects.
	Store *store.Store
	// API is the API server without its own authentication. Only UIButtons are passed to it.
	API   http.Handler
	Guard *auth.Guard
	// WorkloadMetrics serves the metrics of the workload in the path value "name".
	WorkloadMetrics http.HandlerFunc
	// Models is the gateway, for the chat panel.
	Models http.Handler
}

// route is one row of the table of routes.
type route struct {
	pattern string
	need    auth.Need
	handle  handler
}

// handler answers a request, or returns an error for the user before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

// statusError is an error with its own HTTP status. Others are a 400.
type statusError struct {
	status int
	error
}

// Serve answers on ln until ctx ends.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	mux := http.NewServeMux()
	for _, routes := range [][]route{s.ownRoutes(), s.tiltRoutes(), assetRoutes()} {
		for _, rt := range routes {
			mux.Handle(rt.pattern, guarded(s.Guard, rt.need, rt.handle))
		}
	}
	for _, pattern := range pagePatterns {
		mux.Handle(pattern, guarded(s.Guard, auth.Public, s.page))
	}
	return serve(ctx, ln, s.Guard, mux)
}

func serve(ctx context.Context, ln net.Listener, guard *auth.Guard, routes http.Handler) error {
	server := &http.Server{
		Handler:           withSafetyHeaders(guard, routes),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       guard.ConnContext,
		ReadHeaderTimeout: readTimeout,
		IdleTimeout:       readTimeout,
		MaxHeaderBytes:    maxHeaders,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(ln) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve the web UI: %w", err)
	case <-ctx.Done():
	}
	// The reply to a request to stop is still on its way.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// withSafetyHeaders also checks Host and Origin, so that no reply escapes that, not even a 404.
func withSafetyHeaders(guard *auth.Guard, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set(wire.ServerHeader, "1")
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if err := guard.Check(r, auth.Public); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func guarded(guard *auth.Guard, need auth.Need, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := guard.Check(r, need); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		if err := handle(w, r); err != nil {
			status := http.StatusBadRequest
			if own, ok := errors.AsType[statusError](err); ok {
				status = own.status
			}
			http.Error(w, err.Error(), status)
		}
	})
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return statusError{http.StatusRequestEntityTooLarge, fmt.Errorf("the request's body is over the limit of %d MiB", maxBody>>20)}
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("the request's body is not the JSON that %s takes: %w", r.URL.Path, err)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return statusError{http.StatusInternalServerError, err}
	}
	return write(w, "application/json", body)
}

// write returns nil: when a write fails, there is nobody left to tell.
func write(w http.ResponseWriter, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body)
	return nil
}
