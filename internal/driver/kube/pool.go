package kube

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/joust-dev/joust/internal/panics"
)

const (
	// maxTunnels is the number of tunnels to one pod beyond which connections share.
	maxTunnels = 32
	// spareTunnels stay open however long they are idle.
	spareTunnels   = 2
	tunnelIdleTime = 30 * time.Second
)

// tunnelPool gives each connection to a pod a tunnel of its own, and keeps one ready.
//
// SPDY as the runtimes speak it has no flow control: one stream that nobody
// reads, such as a refused connection or a paused download, stalls the others
// in its tunnel for good. So a tunnel is reused only after a clean end.
type tunnelPool struct {
	ctx      context.Context // its end cuts every connection
	dial     func(context.Context) (*tunnel, error)
	created  time.Time
	answered atomic.Bool // the pod has sent something

	mu      sync.Mutex
	tunnels map[*tunnel]*tunnelUse
	dialing int
	warming chan struct{} // open while a spare is being dialled that nobody waits for
	used    bool
	retired bool
}

type tunnelUse struct {
	connections int
	tainted     bool // takes no new connection
	idle        *time.Timer
}

func newTunnelPool(ctx context.Context, dial func(context.Context) (*tunnel, error)) *tunnelPool {
	p := &tunnelPool{ctx: ctx, dial: dial, created: time.Now(), tunnels: map[*tunnel]*tunnelUse{}}
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for t := range p.tunnels {
			t.close()
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warm()
	return p
}

// warm dials a spare in the background. The caller holds mu.
func (p *tunnelPool) warm() {
	if p.warming != nil || len(p.tunnels)+p.dialing >= maxTunnels {
		return
	}
	done := make(chan struct{})
	p.warming = done
	p.dialing++
	go func() {
		defer close(done)
		if t, err := p.add(p.ctx); err == nil {
			p.release(t, true)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.warming == done {
			p.warming = nil
		}
	}()
}

// replenish follows the taking of the last spare. After the first connection it waits a
// little, since a daemon that is starting has other pods to reach. The caller holds mu.
func (p *tunnelPool) replenish() {
	if p.used {
		p.warm()
		return
	}
	p.used = true
	time.AfterFunc(500*time.Millisecond, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.tunnels) < spareTunnels && !p.retired {
			p.warm()
		}
	})
}

// add dials a tunnel that the caller has counted in dialing, and holds it for one connection.
func (p *tunnelPool) add(ctx context.Context) (*tunnel, error) {
	var t *tunnel
	err := panics.Catch(func() (err error) {
		t, err = p.dial(ctx)
		return err
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialing--
	if err != nil {
		return nil, err
	}
	if err := p.ctx.Err(); err != nil {
		t.close()
		return nil, err
	}
	p.tunnels[t] = &tunnelUse{connections: 1}
	return t, nil
}

func (p *tunnelPool) open(ctx context.Context, port int32) (*Conn, error) {
	t, err := p.acquire(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := t.open(ctx, port)
	if err != nil {
		p.release(t, false)
		if ctx.Err() == nil {
			p.taintAll() // whatever broke this tunnel has most likely broken the others
		}
		return nil, err
	}
	conn.pool, conn.release = p, func(clean bool) { p.release(t, clean) }
	return conn, nil
}

func (p *tunnelPool) acquire(ctx context.Context) (*tunnel, error) {
	p.mu.Lock()
	for {
		best, idle := p.leastUsed()
		if best != nil && (idle > 0 || len(p.tunnels)+p.dialing >= maxTunnels) {
			p.tunnels[best].connections++
			if idle == 1 {
				p.replenish()
			}
			p.mu.Unlock()
			return best, nil
		}
		spare := p.warming
		if spare == nil {
			break
		}
		p.warming = nil
		p.mu.Unlock()
		select {
		case <-spare:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		p.mu.Lock()
	}
	p.dialing++
	p.mu.Unlock()
	return p.add(ctx)
}

// leastUsed also counts the idle tunnels. The caller holds mu.
func (p *tunnelPool) leastUsed() (best *tunnel, idle int) {
	maps.DeleteFunc(p.tunnels, func(t *tunnel, use *tunnelUse) bool { return use.connections == 0 && t.closed() })
	for t, use := range p.tunnels {
		if use.tainted || t.closed() {
			continue
		}
		if use.connections == 0 {
			idle++
		}
		if best == nil || use.connections < p.tunnels[best].connections {
			best = t
		}
	}
	return best, idle
}

func (p *tunnelPool) release(t *tunnel, clean bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use := p.tunnels[t]
	use.connections--
	use.tainted = use.tainted || !clean || p.retired
	switch {
	case use.connections > 0:
	case use.tainted:
		p.drop(t)
	case use.idle != nil:
		use.idle.Reset(tunnelIdleTime)
	default:
		use.idle = time.AfterFunc(tunnelIdleTime, func() { p.expire(use) })
	}
}

// expire looks its tunnel up, so that no timer keeps a dropped one, with its 800 KB of compressor, in memory.
func (p *tunnelPool) expire(use *tunnelUse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, idle := p.leastUsed()
	for t, its := range p.tunnels {
		if its == use && use.connections == 0 && idle > spareTunnels {
			p.drop(t)
		}
	}
}

func (p *tunnelPool) drop(t *tunnel) {
	delete(p.tunnels, t)
	go t.close()
}

func (p *tunnelPool) taintAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t, use := range p.tunnels {
		if use.tainted = true; use.connections == 0 {
			p.drop(t)
		}
	}
}

// retire closes each tunnel as soon as it is idle.
func (p *tunnelPool) retire() {
	p.mu.Lock()
	p.retired = true
	p.mu.Unlock()
	p.taintAll()
}
