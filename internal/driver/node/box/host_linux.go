package box

import (
	"io/fs"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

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
func (sameNetwork) nameserver() string { return nameserver(os.DirFS("/etc"), "resolv.conf") }

// otherNetwork is reached by entering it for a moment, so the host needs no interface, route or rule.
type otherNetwork struct {
	// The folder of resolv.conf is held open, so that the file can be read again when the host changes networks.
	folder fs.FS
	file   string
}

func newOtherNetwork() otherNetwork {
	path := resolverPath()
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil || path == "" {
		return otherNetwork{os.DirFS("/etc"), "resolv.conf"}
	}
	return otherNetwork{folder.FS(), filepath.Base(path)}
}

func (n otherNetwork) nameserver() string { return nameserver(n.folder, n.file) }

func (otherNetwork) in(f func()) {
	if err := InNetwork(hostNetworkFD, f); err != nil {
		log.Fatalf("changing networks: %v", err)
	}
}

// InNetwork runs f in the network that a descriptor, of a namespace or of a process, leads to.
func InNetwork(fd int, f func()) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		// Others take the first thread's network for the process's, so that one is only held aside.
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			done <- InNetwork(fd, f)
			return
		}
		err := visit(fd, f)
		if err == nil { // else the thread, wherever it is, ends with this goroutine
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

func visit(fd int, f func()) error {
	own, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(own) }()
	if err := unix.Setns(fd, unix.CLONE_NEWNET); err != nil {
		return err
	}
	f()
	return unix.Setns(own, unix.CLONE_NEWNET)
}

func dialOutside(outside host, network, address string) (conn net.Conn, err error) {
	outside.in(func() { conn, err = net.DialTimeout(network, address, dialTimeout) })
	return conn, err
}

// resolverPath is the file that /etc/resolv.conf leads to, or "".
func resolverPath() string {
	path, _ := filepath.EvalSymlinks("/etc/resolv.conf")
	return path
}

// nameserver is the first one in a resolv.conf.
func nameserver(folder fs.FS, file string) string {
	config, _ := fs.ReadFile(folder, file)
	for line := range strings.Lines(string(config)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			return fields[1]
		}
	}
	return "127.0.0.1"
}
