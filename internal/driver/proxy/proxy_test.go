package proxy

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

func openConfig() Config {
	return Config{Firewall: Firewall{Allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}}, Retry: Retry{Attempts: 2, On: DefaultConditions}}
}

func replicaAt(addr net.Addr) Replica {
	return Replica{ID: addr.String(), Dial: func(ctx context.Context, network string, _ int) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, addr.String())
	}}
}

func serving(t testing.TB, handler http.HandlerFunc) Replica {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return replicaAt(server.Listener.Addr())
}

func start(t testing.TB, config Config, protocol Protocol, replicas ...Replica) (*Service, string) {
	s := NewService(func() {})
	s.Configure(config)
	s.SetReplicas(replicas, "")
	listener, err := s.Listen("127.0.0.1:0", Route{Protocol: protocol})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(listener.Close)
	return s, fmt.Sprintf("127.0.0.1:%d", listener.Port())
}

// onBothPaths runs a test with rules that keep to the lean path, and with rules that need net/http.
func onBothPaths(t *testing.T, test func(*testing.T, Config)) {
	general := openConfig()
	general.Debugf = func(string, ...any) {}
	t.Run("lean", func(t *testing.T) { test(t, openConfig()) })
	t.Run("general", func(t *testing.T) { test(t, general) })
}

// send writes raw requests on one connection, and sums up as many responses.
func send(t *testing.T, addr string, requests ...string) (answers []string) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	go func() { _, _ = io.WriteString(conn, strings.Join(requests, "")) }()
	in := bufio.NewReader(conn)
	for _, request := range requests {
		method, _, _ := strings.Cut(request, " ")
		resp, err := http.ReadResponse(in, &http.Request{Method: method})
		if err != nil {
			t.Fatalf("%.40q: %v", request, err)
		}
		body, _ := io.ReadAll(resp.Body)
		answers = append(answers, strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", string(body), resp.Trailer.Get("Sum"))))
	}
	return answers
}

func getRequest(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func postRequest(path, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

func TestEveryFramingSurvivesOneConnection(t *testing.T) {
	long := strings.Repeat("x", 300_000)
	replica := serving(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/chunks":
			w.Header().Set("Trailer", "Sum")
			_, _ = io.WriteString(w, long)
			w.Header().Set("Sum", "!")
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		default:
			_, _ = fmt.Fprint(w, r.Host, " ", r.URL.RawQuery, " ", len(body), " ", r.Header.Get("X-Forwarded-For"))
		}
	})
	onBothPaths(t, func(t *testing.T, config Config) {
		_, addr := start(t, config, HTTP, replica)
		got := send(t, addr, getRequest("/?a;b"), "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n", getRequest("/chunks"), getRequest("/empty"), postRequest("/", "abc"),
			"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n", postRequest("/", strings.Repeat(long, 5)))
		for i, want := range []string{"200 a a;b 0 127.0.0.1", "200", "200 " + long + "!", "204", "200 a  3 127.0.0.1", "200 a  2 127.0.0.1", "200 a  1500000 127.0.0.1"} {
			if got[i] != want {
				t.Errorf("answer %d is %.60q, want %.60q", i, got[i], want)
			}
		}
	})
}

func TestMalformedRequestsReachNoReplica(t *testing.T) {
	_, addr := start(t, openConfig(), HTTP, serving(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %v", r.Header) }))
	for _, headers := range []string{"Host: a\r\nContent-Length: 1\r\nContent-Length: 2", "Host: a\r\nBad Name: 1", "Accept: x", "Host: a\r\nContent-Length: -1"} {
		if got := send(t, addr, "POST / HTTP/1.1\r\n"+headers+"\r\n\r\nab")[0]; !strings.HasPrefix(got, "400") {
			t.Errorf("%q: got %q", headers, got)
		}
	}
}

func TestSloppyReplicas(t *testing.T) {
	for reply, want := range map[string]string{
		"HTTP/1.0 200 OK\n\nuntil the end":                   "200 until the end",
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokjunk": "200 ok",
		"-ERR unknown command\r\n":                           "502",
	} {
		raw, err := Listen("127.0.0.1:0", func(_ context.Context, conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		})
		if err != nil {
			t.Fatal(err)
		}
		defer raw.Close()
		_, addr := start(t, openConfig(), HTTP, replicaAt(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: raw.Port()}))
		for range 2 {
			if got := send(t, addr, getRequest("/"))[0]; !strings.HasPrefix(got, want) {
				t.Errorf("%q: got %q, want %q", reply, got, want)
			}
		}
	}
}

func TestRetryPrefersAnotherReplicaAndResendsTheBody(t *testing.T) {
	busy := serving(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	good := serving(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		_, _ = fmt.Fprint(w, n)
	})
	dead := Replica{ID: "dead", Dial: func(context.Context, string, int) (net.Conn, error) { return nil, net.ErrClosed }}
	onBothPaths(t, func(t *testing.T, config Config) {
		_, addr := start(t, config, HTTP, busy, dead, good)
		for _, size := range []int{1, 2, 3, 500_000, 500_001, 500_002} {
			if got := send(t, addr, postRequest("/", strings.Repeat("x", size)))[0]; got != fmt.Sprint("200 ", size) {
				t.Errorf("a body of %d bytes got %q", size, got)
			}
		}
	})
}

func TestLargeBodyIsSentOnce(t *testing.T) {
	var tries atomic.Int32
	_, addr := start(t, openConfig(), HTTP, serving(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		tries.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	if got := send(t, addr, postRequest("/", strings.Repeat("x", maxReplay+1)))[0]; got != "503" || tries.Load() != 1 {
		t.Errorf("got %q after %d tries", got, tries.Load())
	}
}

func TestHangingUpCancelsTheRequestAndEndsTheDrain(t *testing.T) {
	onBothPaths(t, func(t *testing.T, config Config) {
		arrived, cancelled := make(chan struct{}), make(chan struct{})
		replica := serving(t, func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			<-r.Context().Done()
			close(cancelled)
		})
		s, addr := start(t, config, HTTP, replica)
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, getRequest("/"))
		<-arrived
		s.SetReplicas(nil, "")
		_ = conn.Close()
		s.Drain(t.Context(), replica.ID)
		<-cancelled
		if active := s.Active(); active != 0 {
			t.Errorf("%d requests are still active", active)
		}
	})
}

func TestProxyExplainsItsOwnAnswers(t *testing.T) {
	onBothPaths(t, func(t *testing.T, config Config) {
		config.Hold, config.Timeout = time.Millisecond, time.Millisecond
		s, addr := start(t, config, HTTP)
		s.SetReplicas(nil, "it keeps\r\ncrashing")
		if got := send(t, addr, getRequest("/"))[0]; got != "503 Service Unavailable: no replica was ready within 1ms: it keeps  crashing" {
			t.Errorf("with no replica, got %q", got)
		}
		s.SetReplicas([]Replica{serving(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}, "")
		if got := send(t, addr, getRequest("/"))[0]; !strings.HasPrefix(got, "504") {
			t.Errorf("with a silent replica, got %q", got)
		}
	})
}

func TestGRPC(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var calls atomic.Int32
	server, checks := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if calls.Add(1) == 1 {
			return nil, status.Error(codes.Unavailable, "not yet")
		}
		return next(ctx, req)
	})), health.NewServer()
	healthpb.RegisterHealthServer(server, checks)
	go func() { _ = server.Serve(ln) }()
	defer server.Stop()
	_, addr := start(t, openConfig(), HTTP2, replicaAt(ln.Addr()))
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	client := healthpb.NewHealthClient(conn)

	if _, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil || calls.Load() != 2 {
		t.Errorf("after %d calls: %v", calls.Load(), err)
	}
	if _, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "other"}); status.Code(err) != codes.NotFound {
		t.Errorf("a reply that is only a status came as %v", err)
	}
	watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
		var got *healthpb.HealthCheckResponse
		if err == nil {
			got, err = watch.Recv()
		}
		if got.GetStatus() != want {
			t.Fatalf("the stream gave %v, %v; want %v", got, err, want)
		}
		checks.Shutdown()
	}
}

func TestQueueAndLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var demands atomic.Int32
		s, config := NewService(func() { demands.Add(1) }), Config{MaxConcurrency: 1}
		s.Configure(config)
		served, finish := make(chan int, 3), make(chan struct{})
		for i := range 3 {
			go func() {
				c := s.begin(&config, "", false)
				defer c.end()
				if c.await(t.Context()) == nil {
					served <- i
					<-finish
				}
			}()
			synctest.Wait()
		}
		time.Sleep(time.Second)
		if load := s.Sample(); demands.Load() == 0 || load.Concurrency != 3 || load.PerSecond != 3 {
			t.Errorf("with three waiting: %d demands, %+v", demands.Load(), load)
		}
		s.SetReplicas([]Replica{{ID: "a"}}, "")
		for want := range 3 {
			if synctest.Wait(); len(served) != 1 || <-served != want {
				t.Fatalf("request %d was not the only one served next", want)
			}
			finish <- struct{}{}
		}
	})
}

// FuzzRewriteRequest checks that net/http reads whatever the lean path accepts in the same way.
func FuzzRewriteRequest(f *testing.F) {
	for _, seed := range []string{getRequest("/a?b"), postRequest("/", "abc"), "GET / HTTP/1.1\nhost:a\nConnection: close\n\n", "PUT / HTTP/1.1\r\nHost: a\r\n folded\r\n\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		head, _ := peekHead(bufio.NewReader(bytes.NewReader(raw)))
		_, _, _ = rewriteResponse(nil, head)
		out, req, ok := rewriteRequest(nil, head, "127.0.0.1")
		if !ok {
			return
		}
		if parsed, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(out))); err == nil && parsed.ContentLength != int64(req.bodySize) {
			t.Errorf("%q has a body of %d bytes, not %d", out, parsed.ContentLength, req.bodySize)
		}
	})
}
