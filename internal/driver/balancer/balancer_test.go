package balancer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/joust-dev/joust/internal/driver/proxy"
)

const deadPort = 9

// echo answers each line with the port that was dialled and the line.
func echo(_ context.Context, _ string, to netip.AddrPort) (net.Conn, error) {
	if to.Port() == deadPort {
		return nil, errors.New("refused")
	}
	near, far := net.Pipe()
	go func() {
		for lines := bufio.NewScanner(far); lines.Scan(); {
			fmt.Fprintf(far, "%d %s\n", to.Port(), lines.Text())
		}
	}()
	return near, nil
}

func start(t *testing.T, udp bool, rules Rules, ports ...uint16) (*Balancer, <-chan struct{}) {
	changed := make(chan struct{}, len(ports))
	b, err := Listen(0, udp, echo, func() { changed <- struct{}{} })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	rules.Backends = map[string]netip.AddrPort{}
	for _, port := range ports {
		rules.Backends[fmt.Sprint(port)] = netip.AddrPortFrom(netip.IPv6Loopback(), port)
	}
	b.Configure(rules)
	return b, changed
}

// ask returns the first line of the answer on each of n new connections.
func ask(t *testing.T, b *Balancer, network string, n int) string {
	var answers []string
	for range n {
		conn, err := net.Dial(network, fmt.Sprintf("127.0.0.1:%d", b.Port()))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintln(conn, "hi")
		answer, _ := bufio.NewReader(conn).ReadString('\n')
		answers = append(answers, strings.TrimSuffix(strings.TrimSpace(answer), " hi"))
	}
	return strings.Join(answers, ",")
}

func TestRoundRobin(t *testing.T) {
	for _, network := range []string{"tcp", "udp"} {
		b, _ := start(t, network == "udp", Rules{}, 1, 2)
		if got := ask(t, b, network, 4); got != "2,1,2,1" {
			t.Errorf("%s went to %s", network, got)
		}
	}
}

func TestADeadBackendIsPassedOverAndThenDropped(t *testing.T) {
	b, changed := start(t, false, Rules{}, 1, deadPort)
	if got := ask(t, b, "tcp", 2); got != "1,1" {
		t.Errorf("went to %s", got)
	}
	<-changed
	if got := fmt.Sprint(b.Backends()); got != "[{1 true 2} {9 false 0}]" {
		t.Errorf("backends: %s", got)
	}
}

func TestStickyAndProxyProtocol(t *testing.T) {
	b, _ := start(t, false, Rules{Sticky: true}, 1, 2, 3)
	if got := ask(t, b, "tcp", 3); strings.Count(got, got[:1]) != 3 {
		t.Errorf("went to %s", got)
	}
	b, _ = start(t, false, Rules{ProxyProtocol: true}, 1)
	if got := ask(t, b, "tcp", 1); !strings.HasPrefix(got, "1 PROXY TCP4 127.0.0.1 127.0.0.1 ") || !strings.HasSuffix(got, fmt.Sprint(" ", b.Port())) {
		t.Errorf("the backend first read %q", got)
	}
}

func TestAConnectionIsHeldUntilANodeTakesIt(t *testing.T) {
	var refused atomic.Bool
	b, err := Listen(0, false, func(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
		if fromClient := proxy.EndsOf(ctx).Client.IsValid(); fromClient && !refused.Swap(true) {
			return nil, errors.New("refused")
		}
		return echo(ctx, network, to)
	}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	b.Configure(Rules{Backends: map[string]netip.AddrPort{"only": netip.AddrPortFrom(netip.IPv6Loopback(), 1)}})
	if got := ask(t, b, "tcp", 1); got != "1" || !refused.Load() {
		t.Errorf("the answer is %q", got)
	}
}
