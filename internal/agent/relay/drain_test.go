package relay

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"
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
