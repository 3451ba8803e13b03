package webui

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/control"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/webui/client"
	"github.com/joust-dev/joust/internal/webui/wire"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// fixture is a web port over real stores, with the resources api and db and no controllers.
type fixture struct {
	*controller.Env
	t      *testing.T
	ln     *cuttable
	client *client.Client
}

// cuttable is a listener whose connections a test can break.
type cuttable struct {
	net.Listener
	mu    sync.Mutex
	conns []net.Conn
}

func (l *cuttable) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns = append(l.conns, conn)
	}
	return conn, err
}

func (l *cuttable) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
}

func newFixture(t *testing.T) *fixture {
	t.Setenv("JOUST_TOKEN", "token")
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	f := &fixture{Env: controller.NewEnv(controller.Options{}), t: t, ln: &cuttable{Listener: ln}}
	f.must(err)
	f.client = client.New("localhost", ln.Addr().(*net.TCPAddr).Port)
	for _, name := range []string{"api", "db"} {
		f.must(f.Store.Put(&joustv1.Resource{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: joustv1.ResourceSpec{Type: joustv1.ResourceLocal}}))
	}
	server := &Server{
		Backend: control.New(f.Env, view.Project{Name: "shop"}, nil, nil), Store: f.Store,
		Guard: auth.New(auth.Options{Token: "token", Loopback: true}),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(t.Context(), f.ln) })
	t.Cleanup(serving.Wait)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) setRestarts(name string, n int32) {
	f.must(store.Update(f.Store, name, func(r *joustv1.Resource) { r.Status.Restarts = n }))
}

func (f *fixture) dial() *websocket.Conn {
	conn, _, err := websocket.DefaultDialer.Dial("ws://"+f.ln.Addr().String()+wire.PathSocket, http.Header{auth.TokenHeader: {"token"}})
	f.must(err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) read(conn *websocket.Conn) (frame wire.Frame) {
	f.t.Helper()
	f.must(conn.ReadJSON(&frame))
	return frame
}

func TestSocketSendsOnlyWhatChanged(t *testing.T) {
	f := newFixture(t)
	conn := f.dial()
	if first := f.read(conn).State; first.Outline.Project.Name != "shop" || len(first.Resources) != 2 {
		t.Fatalf("the first frame is %+v", first)
	}
	f.Log().Infof("nobody has asked for this line")
	f.setRestarts("db", 1)
	f.must(conn.WriteJSON(wire.Request{Ack: true}))
	next := f.read(conn)
	if next.Logs != nil || next.State.Outline != nil || len(next.State.Resources) != 1 || next.State.Resources[0].Name != "db" {
		t.Errorf("the second frame is %+v with %+v", next, next.State)
	}
}

func TestStalledTabHoldsNothingUp(t *testing.T) {
	f := newFixture(t)
	conn := f.dial()
	f.read(conn)
	f.must(conn.WriteJSON(wire.Request{Ack: true, Logs: &wire.Subscription{ID: 1, Query: &view.LogQuery{}}}))
	f.read(conn)

	const flood = 1_000_000
	writeLines(f.Logs, "api", flood)
	f.must(conn.WriteJSON(wire.Request{Ack: true}))
	update := f.read(conn).Logs
	lines, err := update.Batch.Unpack()
	f.must(err)
	if update.Placement != wire.Replace || len(lines) != firstRoom.lines || lines[len(lines)-1].Seq != flood {
		t.Errorf("the tab woke to %d lines, placed by %s, and not to the end of the flood", len(lines), update.Placement)
	}
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	_, err := f.client.Open(t.Context(), wire.PathArgs, strings.Repeat("x", maxBody))
	if refusal, ok := errors.AsType[*client.Refusal](err); !ok || refusal.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("a body over the limit gave %v", err)
	}

	request, _ := http.NewRequest(http.MethodGet, "http://"+f.ln.Addr().String(), nil)
	request.Header.Set("Cookie", strings.Repeat("x", 2*maxHeaders))
	// The server may also hang up before the client has sent them all.
	if reply, err := http.DefaultClient.Do(request); err == nil {
		if _ = reply.Body.Close(); reply.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
			t.Errorf("headers over the limit gave %s", reply.Status)
		}
	}

	conn := f.dial()
	f.read(conn)
	// The write may itself meet the closed connection.
	_ = conn.WriteJSON(wire.Request{Logs: &wire.Subscription{Query: &view.LogQuery{Grep: strings.Repeat("x", maxMessage)}}, Ack: true})
	if _, message, err := conn.ReadMessage(); err == nil {
		t.Errorf("a message over the limit was answered with %s", message)
	}
}

func TestClientWatchKeepsPointersAndEndsWithTheConnection(t *testing.T) {
	f := newFixture(t)
	var states []*view.State
	err := f.client.Watch(t.Context(), func(state *view.State) {
		switch states = append(states, state); len(states) {
		case 1:
			f.setRestarts("db", 2)
		case 2:
			f.Store.Delete(store.Get[joustv1.Resource](f.Store, "api"))
		default:
			f.ln.cut()
		}
	})
	if err == nil || !strings.Contains(err.Error(), "lost the connection") {
		t.Errorf("Watch ended with %v", err)
	}
	if states[1].Resource("api") != states[0].Resource("api") || states[1].Resource("db").Status.Restarts != 2 || len(states[2].Resources) != 1 {
		t.Errorf("the states were %+v, %+v and %+v", states[0], states[1], states[2])
	}
}

func TestClientLogsSurviveALostConnection(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	copied := f.client.Logs(ctx)
	want := []string{"before", "after"}
	for i, text := range want {
		f.Log().Infof("%s", text)
		<-copied.Changed(uint64(i))
		f.ln.cut()
	}
	var got []string
	for _, line := range copied.Tail(10, 0, logs.Filter{}) {
		got = append(got, line.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the copy holds %q", got)
	}
}

func TestClientPassesOnRefusals(t *testing.T) {
	f := newFixture(t)
	if err := f.client.Trigger(t.Context(), "nope"); err == nil || err.Error() != `resource "nope" does not exist` {
		t.Errorf("an unknown resource gave %v", err)
	}
	if err := f.client.ReadLogs(t.Context(), view.LogQuery{Grep: "("}, nil); err == nil || !strings.Contains(err.Error(), "missing closing )") {
		t.Errorf("a bad pattern gave %v", err)
	}
	t.Setenv("JOUST_TOKEN", "another")
	if err := f.client.SetArgs(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("a wrong token gave %v", err)
	}
}
