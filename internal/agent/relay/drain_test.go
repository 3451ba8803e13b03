package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

func TestPodWaitsForItsDrain(t *testing.T) {
	daemon := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = daemon.Close() }()
	var drained atomic.Value
	go func() {
		_ = must(daemon.Accept()).Close() // as a relay does that has no tunnel yet
		conn := must(daemon.Accept())
		defer func() { _ = conn.Close() }()
		ServeDrain(t.Context(), conn, func(_ context.Context, pod string) { drained.Store(pod) })
	}()
	if AwaitDrain(daemon.Addr().String(), "web-1", time.Hour); drained.Load() != "web-1" {
		t.Errorf("the pod went on when %v had been drained", drained.Load())
	}
	AwaitDrain(daemon.Addr().String(), "web-2", time.Millisecond) // no one answers, and it still returns
}

func TestRelayWithNoDaemonTurnsAStoppingPodAway(t *testing.T) {
	theirs, ours := net.Pipe()
	_ = theirs.Close()
	gone := must(yamux.Server(ours, tunnelConfig()))
	_ = gone.Close()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	go (&server{tunnel: gone}).accept(listener, strconv.Itoa(FirstDrainPort))
	pod := must(net.Dial("tcp", listener.Addr().String()))
	defer func() { _ = pod.Close() }()
	_ = pod.SetDeadline(time.Now().Add(holdLimit / 2))
	if _, err := readLine(pod); !errors.Is(err, io.EOF) {
		t.Errorf("the pod was held: %v", err)
	}
}
