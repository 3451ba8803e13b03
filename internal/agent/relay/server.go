package relay

import (
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/joust-dev/joust/internal/netpipe"
)

const (
	dialTimeout = 5 * time.Second
	// holdLimit is how long a pod's connection waits for a daemon, as when that restarts.
	holdLimit = 2 * time.Minute
)

// server is the pod's end. Its ports stay open from one tunnel to the next.
type server struct {
	host string

	mu        sync.Mutex
	tunnel    *yamux.Session
	replaced  chan struct{} // closed when tunnel is
	listeners map[string]net.Listener
}

// Serve takes tunnels from control until that fails. The ports that they ask for are opened on host.
func Serve(control net.Listener, host string) error {
	s := &server{host: host, replaced: make(chan struct{}), listeners: map[string]net.Listener{}}
	defer func() { _ = s.listen(nil, nil) }()
	for {
		conn, err := control.Accept()
		if err != nil {
			return err
		}
		if tunnel, err := yamux.Server(conn, tunnelConfig()); err == nil {
			go s.serveTunnel(tunnel)
		}
	}
}

func (s *server) serveTunnel(tunnel *yamux.Session) {
	for {
		accepted, err := tunnel.AcceptStream()
		if err != nil {
			return
		}
		go s.serveStream(tunnel, &stream{Stream: accepted})
	}
}

func (s *server) serveStream(tunnel *yamux.Session, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	line, _ := readLine(conn)
	verb, rest, _ := strings.Cut(line, " ")
	var target net.Conn
	var err error
	switch verb {
	case "listen":
		err = s.listen(tunnel, strings.Fields(rest))
	case "tcp", "udp":
		target, err = net.DialTimeout(verb, rest, dialTimeout)
	default:
		err = errors.New("the relay does not know this request")
	}
	if err != nil {
		_ = writeLine(conn, err.Error())
		return
	}
	_ = writeLine(conn, "")
	switch verb {
	case "tcp":
		netpipe.Join(conn, target)
	case "udp":
		go copyDatagrams(datagrams{conn}, target)
		copyDatagrams(target, datagrams{conn})
	}
}

func copyDatagrams(to, from net.Conn) {
	defer func() { _ = to.Close() }()
	buf := make([]byte, maxDatagram)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		_, _ = to.Write(buf[:n])
	}
}

// listen makes these the open ports, and tunnel the one that gets their connections.
func (s *server) listen(tunnel *yamux.Session, ports []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.replaced)
	s.tunnel, s.replaced = tunnel, make(chan struct{})
	for port, listener := range s.listeners {
		if !slices.Contains(ports, port) {
			_ = listener.Close()
			delete(s.listeners, port)
		}
	}
	for _, port := range ports {
		if s.listeners[port] == nil {
			listener, err := net.Listen("tcp", net.JoinHostPort(s.host, port))
			if err != nil {
				return err
			}
			s.listeners[port] = listener
			go s.accept(listener, port)
		}
	}
	return nil
}

func (s *server) accept(listener net.Listener, port string) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go s.forward(conn, port)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(50 * time.Millisecond) // out of descriptors, most likely
		}
	}
}

func (s *server) forward(conn net.Conn, port string) {
	defer func() { _ = conn.Close() }()
	source, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	limit := time.NewTimer(holdLimit)
	defer limit.Stop()
	for {
		s.mu.Lock()
		tunnel, replaced := s.tunnel, s.replaced
		s.mu.Unlock()
		if tunnel == nil {
			return
		}
		if opened, err := tunnel.OpenStream(); err == nil {
			_ = writeLine(opened, port+" "+source)
			netpipe.Join(conn, &stream{Stream: opened})
			return
		}
		if isDrainPort(port) {
			return
		}
		select {
		case <-replaced:
		case <-limit.C:
			return
		}
	}
}
