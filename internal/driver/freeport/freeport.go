// Package freeport finds loopback ports for programs that have yet to start.
//
// Port 0 would not do: between finding such a port and the program binding it,
// the kernel may hand it to anyone. These come from below the kernel's range,
// and a claim keeps other daemons off them.
package freeport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"syscall"
)

// Claim is a port that is free for TCP and UDP.
type Claim struct {
	Port int
	// token is a UDP port in the next range up, which only one process can hold.
	token net.PacketConn
}

// Take claims a port.
func Take() (*Claim, error) {
	last := errors.New("all are in use")
	start := rand.IntN(claimed.Count)
	for i := range claimed.Count {
		port := claimed.At(start + i)
		token, err := net.ListenPacket("udp", loopback(port+claimed.Count))
		if err != nil {
			last = err
			continue
		}
		if Check(port) == nil {
			return &Claim{Port: port, token: token}, nil
		}
		_ = token.Close()
	}
	return nil, fmt.Errorf("no port from %d to %d is free: %w", claimed.First, claimed.At(claimed.Count-1), last)
}

// Release lets the port be claimed again.
func (c *Claim) Release() { _ = c.token.Close() }

// Check returns nil if nothing has bound the port on loopback.
func Check(port int) error {
	if runtime.GOOS == "linux" {
		// A child forked meanwhile would hold the trial sockets until its exec.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	tcp, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	_ = tcp.Close()
	udp, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return err
	}
	return udp.Close()
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
