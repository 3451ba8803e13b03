package relay

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/netpipe"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shout answers only once the other side has closed its half.
func shout(conn net.Conn, prefix string) {
	text, _ := io.ReadAll(conn)
	_, _ = io.WriteString(conn, prefix+strings.ToUpper(string(text)))
	_ = conn.Close()
}

func say(conn net.Conn, text string) string {
	defer func() { _ = conn.Close() }()
	_, _ = io.WriteString(conn, text)
	_ = netpipe.CloseWrite(conn)
	return string(must(io.ReadAll(conn)))
}

func TestBothDirections(t *testing.T) {
	control := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = control.Close() }()
	go func() { _ = Serve(control, "127.0.0.1") }()
	client := must(NewClient(must(net.Dial("tcp", control.Addr().String()))))
	defer client.Close()

	pod := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = pod.Close() }()
	go func() { shout(must(pod.Accept()), "") }()
	if got := say(must(client.Dial(t.Context(), "tcp", pod.Addr().String())), "in"); got != "IN" {
		t.Errorf("the pod answered %q", got)
	}
	if _, err := client.Dial(t.Context(), "tcp", "127.0.0.1"); err == nil || !strings.Contains(err.Error(), "missing port") {
		t.Errorf("a bad address gave %v", err)
	}

	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer func() { _ = socket.Close() }()
	flow := must(client.Dial(t.Context(), "udp", socket.LocalAddr().String()))
	buf := make([]byte, 16)
	for _, text := range []string{"one", "three"} {
		must(io.WriteString(flow, text))
		n, from, _ := socket.ReadFrom(buf)
		must(socket.WriteTo(buf[:n], from))
		if got := string(buf[:must(flow.Read(buf))]); got != text {
			t.Errorf("the datagram %q came back as %q", text, got)
		}
	}

	claim := must(freeport.Take())
	defer claim.Release()
	go func() {
		_ = client.Serve(func(conn net.Conn, port int32, source string) { shout(conn, fmt.Sprint(port, " ", source, " ")) })
	}()
	if err := client.Listen(t.Context(), []int32{int32(claim.Port)}); err != nil {
		t.Fatal(err)
	}
	if got := say(must(net.Dial("tcp", fmt.Sprint("127.0.0.1:", claim.Port))), "out"); got != fmt.Sprint(claim.Port, " 127.0.0.1 OUT") {
		t.Errorf("the daemon answered %q", got)
	}
}
