package balancer

import (
	"time"

	"github.com/joust-dev/joust/internal/pace"
)

const (
	checkPeriod = time.Second
	// failuresToDrop checks in a row take a backend out. One success brings it back.
	failuresToDrop = 2
)

func (b *Balancer) watch(one *backend) {
	for failures := 0; ; {
		if failures++; b.passes(one) {
			failures = 0
		}
		b.mu.Lock()
		was := one.Healthy
		one.Healthy = failures < failuresToDrop
		changed := was != one.Healthy
		b.mu.Unlock()
		if changed {
			b.changed()
		}
		if !pace.Sleep(one.ctx, checkPeriod) {
			return
		}
	}
}

func (b *Balancer) passes(one *backend) bool {
	conn, err := b.open(one.ctx, "tcp", one)
	if err != nil {
		return false
	}
	defer conn.Close()
	b.mu.Lock()
	check := b.rules.Check
	b.mu.Unlock()
	return check == nil || conn.SetDeadline(time.Now().Add(dialTimeout)) == nil && check(one.ctx, conn) == nil
}
