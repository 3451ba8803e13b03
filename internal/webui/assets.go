package webui

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/web"
)

const htmlType = "text/html; charset=utf-8"

// pagePatterns are the addresses that the app routes by itself.
var pagePatterns = []string{"GET /{$}", "GET /overview", "GET /r/", "GET /graph", "GET /timeline", "GET /objects"}

func assetRoutes() []route {
	return []route{
		{"GET /assets/app.js", auth.Public, asset("text/javascript; charset=utf-8", web.Script)},
		{"GET /assets/app.css", auth.Public, asset("text/css; charset=utf-8", web.Styles)},
		{"GET /licenses.md", auth.Public, asset("text/plain; charset=utf-8", web.Licenses)},
	}
}

func asset(contentType string, content []byte) handler {
	tag := sync.OnceValue(func() string { return fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)) })
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", tag())
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return nil
	}
}

// page serves the app, which holds no data. A stranger gets it as the body of a 403, and it asks for the token.
func (s *Server) page(w http.ResponseWriter, r *http.Request) error {
	if s.Guard.Check(r, auth.Read) != nil {
		w.Header().Set("Content-Type", htmlType)
		w.WriteHeader(http.StatusForbidden)
	}
	return write(w, htmlType, web.Index)
}

// ServeSnapshot serves the page of a snapshot on a loopback listener until ctx ends.
func ServeSnapshot(ctx context.Context, ln net.Listener, page []byte) error {
	guard := auth.New(auth.Options{Loopback: true})
	return serve(ctx, ln, guard, guarded(guard, auth.Read, func(w http.ResponseWriter, _ *http.Request) error {
		// The page states the rest of its policy itself, since it is also opened as a file.
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		return write(w, htmlType, page)
	}))
}
