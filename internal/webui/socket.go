package webui

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/wire"
)

const (
	maxMessage   = 64 << 10
	writeTimeout = time.Minute
)

// talk upgrades a request and runs converse on the websocket, with a context that ends with it.
func talk(w http.ResponseWriter, r *http.Request, converse func(ctx context.Context, hangUp func(), conn *websocket.Conn)) error {
	// The guard has checked the origin.
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	// On failure Upgrade answers by itself.
	if conn, err := upgrader.Upgrade(w, r, nil); err == nil {
		conn.SetReadLimit(maxMessage)
		ctx, hangUp := context.WithCancel(r.Context())
		defer hangUp()
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		converse(ctx, hangUp, conn)
	}
	return nil
}

func send(conn *websocket.Conn, message any) error {
	if err := conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	return conn.WriteJSON(message)
}

// socket keeps a client up to date. Nothing is queued for it: each frame is made from the
// newest state and a log cursor once the last is acknowledged, so a stalled tab costs nothing.
func (s *Server) socket(w http.ResponseWriter, r *http.Request) error {
	return talk(w, r, func(ctx context.Context, hangUp func(), conn *websocket.Conn) {
		states, requests := make(chan *view.State), make(chan wire.Request)
		go func() {
			defer hangUp()
			_ = s.Backend.Watch(ctx, func(state *view.State) { deliver(ctx, states, state) })
		}()
		go func() {
			defer hangUp()
			for {
				var request wire.Request
				if conn.ReadJSON(&request) != nil {
					return
				}
				deliver(ctx, requests, request)
			}
		}()
		s.sendFrames(ctx, conn, states, requests)
	})
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

func (s *Server) sendFrames(ctx context.Context, conn *websocket.Conn, states <-chan *view.State, requests <-chan wire.Request) {
	var (
		sent, latest *view.State
		feed         *logFeed
		objects      objectFeed
		unanswered   bool
		nextFrame    <-chan time.Time // nil once the time of a frame has passed
	)
	defer objects.close()
	for {
		var newState <-chan *view.State
		var newLines, newObjects <-chan struct{}
		if !unanswered && nextFrame == nil {
			frame := wire.Frame{State: wire.Diff(sent, latest), Logs: feed.next(), Objects: objects.stale}
			sent, objects.stale = latest, false
			if frame.State != nil || frame.Logs != nil || frame.Objects {
				if send(conn, frame) != nil {
					return
				}
				unanswered, nextFrame = true, time.After(view.Frame)
			} else {
				newLines = feed.changed()
			}
		}
		if !unanswered {
			newState, newObjects = states, objects.changed
		}
		select {
		case <-ctx.Done():
			return
		case <-nextFrame:
			nextFrame = nil
		case latest = <-newState:
		case <-newLines:
			// Lines that the page does not show wake this loop too, so a flood of them is taken a frame at a time.
			nextFrame = feed.pause()
		case <-newObjects:
			objects.stale = true
		case request := <-requests:
			unanswered = unanswered && !request.Ack
			if request.Logs != nil {
				feed = newLogFeed(s.Backend.Logs(ctx), *request.Logs)
			}
			if request.Objects != nil {
				if objects.close(); *request.Objects {
					objects.open(s.Store)
				}
			}
		}
	}
}

// objectFeed tells a page that shows API objects when to read them again.
type objectFeed struct {
	changed chan struct{}
	cancel  func()
	// stale means that the page has yet to be told.
	stale bool
}

// open starts stale, for what has changed since the page read.
func (f *objectFeed) open(objects *store.Store) {
	changed := make(chan struct{}, 1)
	*f = objectFeed{changed: changed, stale: true, cancel: objects.Subscribe(func([]store.Event) {
		pace.Signal(changed)
	})}
}

func (f *objectFeed) close() {
	if f.cancel != nil {
		f.cancel()
	}
	*f = objectFeed{}
}
