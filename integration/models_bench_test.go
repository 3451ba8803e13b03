package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/joust-dev/joust/integration/harness"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/netpipe"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// timeReply returns the seconds until a streamed reply's first token, and until its end.
func timeReply(b *testing.B, base string, tokens int) (first, all float64) {
	began := time.Now()
	req, _ := http.NewRequest(http.MethodPost, base+"/chat/completions", strings.NewReader(chatBody("a", tokens, true)))
	req.Close = true // llama-server drops a connection after a stream
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	for lines := bufio.NewScanner(reply.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"content":"a"`) {
			if tokens--; first == 0 {
				first = time.Since(began).Seconds()
			}
		}
	}
	if tokens != 0 {
		b.Fatalf("%s: %d tokens are missing", reply.Status, tokens)
	}
	return first, time.Since(began).Seconds()
}

// relayTo returns the address of a relay that only copies bytes. No gateway can cost less.
func relayTo(b *testing.B, address string) string {
	relay, err := proxy.Listen("127.0.0.1:0", func(_ context.Context, conn net.Conn) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			_ = conn.Close()
			return
		}
		netpipe.Join(conn, server)
	})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(relay.Close)
	return "127.0.0.1:" + strconv.Itoa(relay.Port())
}

// BenchmarkModelGateway takes turns between the server, the gateway and a bare relay, and reports medians.
func BenchmarkModelGateway(b *testing.B) {
	const tokens = 256
	m := withModels(harness.New(b, nil))
	m.declare("open_model('a', path='a.gguf')\nplayground('a')")
	m.Up()
	m.Live()
	args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", m.replicas("a", 1)[0].PID))
	_, rest, _ := strings.Cut(string(args), "--port\x00")
	port, _, _ := strings.Cut(rest, "\x00")
	server := "127.0.0.1:" + port
	bases := [3]string{"http://" + server + "/v1", m.gateway(), "http://" + relayTo(b, server) + "/v1"}
	var firsts, rates [3][]float64
	for round := range 200 {
		for turn := range bases {
			i := (round + turn) % len(bases)
			first, _ := timeReply(b, bases[i], 1)
			if firsts[i] = append(firsts[i], 1000*first); round < 30 {
				_, all := timeReply(b, bases[i], tokens)
				rates[i] = append(rates[i], tokens/all)
			}
		}
	}
	middle := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(middle(firsts[0]), "direct-first-ms")
	b.ReportMetric(middle(firsts[1])-middle(firsts[0]), "added-first-ms")
	b.ReportMetric(middle(rates[0]), "direct-tokens/s")
	b.ReportMetric(100*middle(rates[1])/middle(rates[0]), "%-of-direct")
	b.ReportMetric(100*middle(rates[2])/middle(rates[0]), "relay-%-of-direct")
}

// BenchmarkModelDownload reports the peak memory of a daemon that fetches one file.
func BenchmarkModelDownload(b *testing.B) {
	for _, mib := range []int{8, 512} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(mib<<20))
			for i, block := 0, strings.Repeat("x", 1<<20); i < mib; i++ {
				_, _ = io.WriteString(w, block)
			}
		}))
		p := harness.New(b, harness.Files{"Tiltfile": "local_resource('idle', 'true')"})
		p.Up()
		p.RunInput(fmt.Sprintf(`{"apiVersion": "llmaz.io/v1alpha1", "kind": "OpenModel", "metadata": {"name": "big", "annotations": {%q: "true"}},
			"spec": {"familyName": "big", "source": {"uri": "%s/big.gguf"}}}`, llmazv1.AnnotationPreheat, server.URL), "apply", "-f", "-")
		p.Run("wait", "--for=condition=Ready", "--timeout=2m", "openmodel/big")
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Daemon().PID()))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kib float64
		if _, err := fmt.Sscan(peak, &kib); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(kib/1024, fmt.Sprintf("peak-MiB-for-%d-MiB", mib))
		server.Close()
	}
}
