package probe

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/joust-dev/joust/internal/driver/process"
)

const (
	maxRedirects = 10
	maxOutput    = 1 << 10
)

// TCP passes if address accepts a connection.
func TCP(address string) Check {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// HTTP passes if a GET of url answers with 200 to 399. As in Kubernetes, it
// uses no proxy, checks no certificate and follows redirects on the same host only.
func HTTP(url string, header http.Header) Check {
	client := &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Hostname() != via[0].URL.Hostname() {
				return http.ErrUseLastResponse
			}
			if len(via) >= maxRedirects {
				return fmt.Errorf("more than %d redirects", maxRedirects)
			}
			return nil
		},
	}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		request.Header = http.Header{"User-Agent": {"joust-probe"}, "Accept": {"*/*"}}
		for name, values := range header {
			request.Header[http.CanonicalHeaderKey(name)] = values
		}
		request.Host = request.Header.Get("Host")
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		_ = reply.Body.Close()
		if reply.StatusCode < 200 || reply.StatusCode >= 400 {
			return fmt.Errorf("GET %s answered %s", url, reply.Status)
		}
		return nil
	}
}

// GRPC passes if the standard health service at address reports service as serving.
func GRPC(address, service string) Check {
	return func(ctx context.Context) error {
		conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: service})
		if err != nil {
			return err
		}
		if reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
			return fmt.Errorf("the gRPC health service at %s reports %s", address, reply.GetStatus())
		}
		return nil
	}
}

// Exec passes if command exits with code 0. A failure quotes the start of its output.
func Exec(runner *process.Runner, command process.Command) Check {
	return func(ctx context.Context) error {
		command, output := command, &head{}
		command.Stdout, command.Stderr, command.Grace = output, output, -1
		err := runner.Run(ctx, command)
		if text := bytes.TrimSpace(output.kept); err != nil && len(text) > 0 {
			return fmt.Errorf("%w: %s", err, text)
		}
		return err
	}
}

// head keeps the first maxOutput bytes written to it.
type head struct{ kept []byte }

func (h *head) Write(data []byte) (int, error) {
	h.kept = append(h.kept, data[:min(len(data), maxOutput-len(h.kept))]...)
	return len(data), nil
}
