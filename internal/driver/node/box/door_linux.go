package box

import (
	"context"
	"encoding/json"
	"net"
	"net/netip"
	"strconv"

	"github.com/joust-dev/joust/internal/netpipe"
	"github.com/joust-dev/joust/internal/peeruser"
)

// gate is a TCP listener that closes the connections which it does not admit.
type gate struct {
	net.Listener
	admits func(client, server netip.AddrPort) bool
}

func (g gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil || g.admits(endOf(conn.RemoteAddr()), endOf(conn.LocalAddr())) {
			return conn, err
		}
		conn.Close()
	}
}

func endOf(address net.Addr) netip.AddrPort {
	end := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port())
}

// serveDoor runs a Door, which is given as JSON.
func serveDoor(spec string) error {
	var door Door
	if err := json.Unmarshal([]byte(spec), &door); err != nil {
		return err
	}
	ln, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(door.Port))
	if err != nil {
		return err
	}
	each(func(conn net.Conn) {
		ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
		defer cancel()
		images, err := Dial(ctx, netip.AddrPortFrom(door.Hub, RelayPort).String(), door.Token, "tcp", netip.AddrPortFrom(door.Hub, RegistryPort).String())
		if err == nil {
			netpipe.Join(conn, images)
		}
	})(gate{ln, func(client, server netip.AddrPort) bool { return peeruser.Is(door.User, client, server) }})
	return nil
}
