package portforward

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// port is one local port.
type port struct {
	ctx       context.Context
	cancel    context.CancelFunc
	key       portKey
	log       *logs.Span
	listeners []net.Listener
	status    tiltv1.ForwardStatus
	remote    atomic.Pointer[remote]
	// complained keeps a run of failed connections to one line of the log.
	complained atomic.Bool
}

// remote is where a port's connections go.
type remote struct {
	forwarder *kube.Forwarder
	port      int32
	stale     context.Context
	expire    context.CancelFunc
}

func newPort(ctx context.Context, key portKey, log *logs.Span) *port {
	p := &port{key: key, log: log}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *port) aim(forwarder *kube.Forwarder, number int32) {
	old := p.remote.Load()
	if old != nil && old.forwarder == forwarder && old.port == number {
		return
	}
	next := &remote{forwarder: forwarder, port: number}
	next.stale, next.expire = context.WithCancel(p.ctx)
	if p.remote.Store(next); old != nil {
		old.expire()
	}
}

func (p *port) close() {
	for _, l := range p.listeners {
		_ = l.Close()
	}
	p.cancel()
}

// listen opens the port, unless it is open, and says how that went.
func (p *port) listen() tiltv1.ForwardStatus {
	if len(p.listeners) > 0 {
		return p.status
	}
	hosts := []string{p.key.host}
	if p.key.host == "localhost" {
		hosts = []string{"127.0.0.1", "::1"} // only the first is a must
	}
	failedBefore := p.status.Error != ""
	p.status = tiltv1.ForwardStatus{LocalPort: p.key.port, Addresses: []string{}}
	for i, host := range hosts {
		l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(int(p.status.LocalPort))))
		if err != nil && i == 0 {
			p.status.Error = listenError(p.key, err).Error()
			if !failedBefore {
				p.log.Errorf("%s", p.status.Error)
			}
			return p.status
		}
		if err == nil {
			p.status.LocalPort = int32(l.Addr().(*net.TCPAddr).Port)
			p.listeners, p.status.Addresses = append(p.listeners, l), append(p.status.Addresses, host)
		}
	}
	p.status.StartedAt = metav1.NowMicro()
	if failedBefore {
		p.log.Infof("The port %d is free now, and is being forwarded.", p.status.LocalPort)
	}
	if address := p.listeners[0].Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
		p.log.Warnf("OpenToNetwork: anyone who can reach %s can use that forward, which carries plain TCP and so asks for no token. "+
			"Give it host='localhost' to keep it on loopback.", net.JoinHostPort(p.key.host, strconv.Itoa(address.Port)))
	}
	for _, l := range p.listeners {
		go p.accept(l)
	}
	return p.status
}

func listenError(key portKey, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return &usererr.Error{
		What: fmt.Sprintf("cannot forward the port %s", net.JoinHostPort(key.host, strconv.Itoa(int(key.port)))), Cause: err,
		Next: "Stop the program that has it, or choose another; joust keeps trying.",
	}
}

func (p *port) accept(l net.Listener) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		go func() {
			if err := panics.Catch(func() error { return p.carry(conn.(*net.TCPConn)) }); err == nil {
				p.complained.Store(false)
			} else if p.ctx.Err() == nil && !p.complained.Swap(true) {
				p.log.Warnf("A connection to %s failed: %s", l.Addr(), explain(err, p.remote.Load().port))
			}
		}()
	}
}

func explain(err error, port int32) string {
	if kube.IsRefused(err) {
		return fmt.Sprintf("nothing in the pod listens on its port %d at localhost.", port)
	}
	return err.Error()
}
