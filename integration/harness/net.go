package harness

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Ports come from below the range that kernels hand out for port 0 and outgoing connections.
const firstPort, portCount = 12000, 8000

// claims are held until the tests end, so that no port is given out twice.
var claims struct {
	sync.Mutex
	held []net.PacketConn
}

// FreePort returns a port that is free for TCP and UDP, and that no other test, in any process, will get.
func FreePort(t testing.TB) int {
	t.Helper()
	claims.Lock()
	defer claims.Unlock()
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		// The claim is a UDP port in a range of its own, which the kernel gives to one process only.
		claim, err := net.ListenPacket("udp", fmt.Sprintf("127.0.0.1:%d", port+portCount))
		if err != nil {
			continue
		}
		claims.held = append(claims.held, claim)
		// Dialling leaves no socket that a forked child could keep open, as listening would.
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return port
		}
		_ = conn.Close()
	}
	t.Fatal("no free port")
	return 0
}

var client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Fetch returns the body of a 200 reply from a loopback port, or "" for anything else.
func Fetch(port int, path string) string {
	reply, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, path))
	if err != nil {
		return ""
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}

// AwaitPage waits until a loopback port serves exactly this text.
func AwaitPage(t testing.TB, port int, path, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("port %d to serve %s at %s", port, strconv.Quote(text), path), func() bool { return Fetch(port, path) == text })
}

// Listening reports whether a loopback port takes connections.
func Listening(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
