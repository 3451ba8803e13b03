package freeport

import (
	"math/rand/v2"
	"net"
)

// Range is a run of ports.
type Range struct{ First, Count int }

// Each use has a range to itself, since a port that is only remembered looks free to the others.
// All lie below node ports and below those that the kernel hands out.
var (
	// Hubs has the ports of local clusters.
	Hubs = Range{20000, 3000}
	// Endpoints has the ports of workloads that ask for none.
	Endpoints = Range{23000, 3000}
	// Isolated has the ports that replace the declared ones of an isolated project.
	Isolated = Range{26000, 2000}

	claimed = Range{28000, 2000}
)

// At returns the nth port, starting again after the last.
func (r Range) At(n int) int { return r.First + int(uint(n)%uint(r.Count)) }

// Random returns any of the ports.
func (r Range) Random() int { return r.First + rand.IntN(r.Count) }

// Answers reports whether something listens on the port. It dials, since a child that is
// forked meanwhile would keep a trial listener open.
func Answers(port int) bool {
	conn, err := net.Dial("tcp4", loopback(port))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
