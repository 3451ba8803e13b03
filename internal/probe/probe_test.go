package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// verdicts runs spec for a minute of fake time against a server that is up when told.
func verdicts(t *testing.T, spec Spec, up func(age time.Duration) bool) (got []string) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		spec.Check = func(context.Context) error {
			if up(time.Since(began)) {
				return nil
			}
			return errors.New("down")
		}
		Run(ctx, spec, func(err error) { got = append(got, fmt.Sprint(time.Since(began).Truncate(time.Second), " ", err)) })
	})
	return got
}

func TestSchedule(t *testing.T) {
	between := func(from, to time.Duration) func(time.Duration) bool {
		return func(age time.Duration) bool { return age >= from && age < to }
	}
	for _, c := range []struct {
		spec Spec
		up   func(time.Duration) bool
		want []string
	}{
		{Spec{}, between(time.Second, 15*time.Second), []string{"10s <nil>", "40s down"}},
		{Spec{Eager: true}, between(time.Second, time.Hour), []string{"1s <nil>"}},
		{Spec{Eager: true}, between(0, 0), []string{"20s down"}},
		{Spec{InitialDelay: 5 * time.Second, Period: time.Second, SuccessThreshold: 3}, between(0, time.Hour), []string{"7s <nil>"}},
	} {
		if got := verdicts(t, c.spec, c.up); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestOnceNamesItsTimeout(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	if err := Once(t.Context(), hang, time.Millisecond); err == nil || err.Error() != "no answer within 1ms" {
		t.Errorf("got %v", err)
	}
}

func TestHTTPAndTCP(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/down", http.StatusFound)
		case r.URL.Path == "/down" || r.Host != "shop" || r.Header.Get("X-Key") != "k":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	header := http.Header{"host": {"shop"}, "x-key": {"k"}}
	if err := errors.Join(HTTP(server.URL, header)(t.Context()), TCP(server.Listener.Addr().String())(t.Context())); err != nil {
		t.Error(err)
	}
	if err := HTTP(server.URL+"/moved", header)(t.Context()); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("a redirect to a failing page: %v", err)
	}
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, service := grpc.NewServer(), health.NewServer()
	service.SetServingStatus("db", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	grpc_health_v1.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	if err := GRPC(listener.Addr().String(), "")(t.Context()); err != nil {
		t.Error(err)
	}
	if err := GRPC(listener.Addr().String(), "db")(t.Context()); err == nil || !strings.Contains(err.Error(), "NOT_SERVING") {
		t.Errorf("got %v", err)
	}
}

func TestAPanicFailsTheAttempt(t *testing.T) {
	err := Once(t.Context(), func(context.Context) error { panic("a bug") }, time.Hour)
	if err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v, want the panic as an error", err)
	}
}
