package box

import (
	"log"
	"net"
	"runtime"

	"golang.org/x/sys/unix"
)

// hostNetworkFD is the descriptor, in a hub of namespaces, of the network that it was started from.
const hostNetworkFD = 3

// host is the network outside the cluster.
type host interface {
	// in runs f so that the sockets which it makes belong there. f must not resolve names.
	in(f func())
	nameserver() string
}

// sameNetwork is the outside of a container, which the engine's own routes reach.
type sameNetwork struct{}

func (sameNetwork) in(f func())        { f() }
func (sameNetwork) nameserver() string { return nameserver() }

// otherNetwork is reached by entering it for a moment, so the host needs no interface, route or rule.
type otherNetwork struct{ resolver string }

func (n otherNetwork) nameserver() string { return n.resolver }

func (otherNetwork) in(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer func() { _ = unix.Close(own) }()
		err = unix.Setns(hostNetworkFD, unix.CLONE_NEWNET)
	}
	if err == nil {
		f()
		err = unix.Setns(own, unix.CLONE_NEWNET)
	}
	if err != nil {
		log.Fatalf("changing networks: %v", err)
	}
}

func dialOutside(outside host, network, address string) (conn net.Conn, err error) {
	outside.in(func() { conn, err = net.DialTimeout(network, address, dialTimeout) })
	return conn, err
}
