package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/yamux"
)

// Client is the daemon's end of a tunnel.
type Client struct{ session *yamux.Session }

// NewClient takes over a connection to the pod's ControlPort.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(conn, tunnelConfig())
	return &Client{session}, err
}

// Close ends the tunnel and all its connections.
func (c *Client) Close() { _ = c.session.Close() }

// Closed reports whether the tunnel has ended.
func (c *Client) Closed() bool { return c.session.IsClosed() }

func (c *Client) ask(ctx context.Context, request string) (net.Conn, error) {
	opened, err := c.session.OpenStream()
	if err != nil {
		return nil, err
	}
	conn := &stream{Stream: opened}
	spare := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var refusal string
	if err = writeLine(conn, request); err == nil {
		refusal, err = readLine(conn)
	}
	switch {
	case !spare():
		err = ctx.Err()
	case refusal != "":
		err = errors.New(refusal)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// Dial connects over "tcp" or "udp" to an address in the cluster.
func (c *Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.ask(ctx, network+" "+address)
	if err == nil && network == "udp" {
		conn = datagrams{conn}
	}
	return conn, err
}

// Listen has the pod accept connections on these ports and no others.
func (c *Client) Listen(ctx context.Context, ports []int32) error {
	request := []string{"listen"}
	for _, port := range ports {
		request = append(request, strconv.Itoa(int(port)))
	}
	conn, err := c.ask(ctx, strings.Join(request, " "))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Serve calls handle, in a goroutine of its own, for each connection that the pod accepts, until the tunnel ends.
func (c *Client) Serve(handle func(conn net.Conn, port int32, sourceIP string)) error {
	for {
		accepted, err := c.session.AcceptStream()
		if err != nil {
			return err
		}
		go func() {
			conn := &stream{Stream: accepted}
			defer func() { _ = conn.Close() }()
			var port int32
			var source string
			line, _ := readLine(conn)
			if _, err := fmt.Sscan(line, &port, &source); err == nil {
				handle(sourced{conn, source}, port, source)
			}
		}()
	}
}

// sourced is a connection that tells where it really came from.
type sourced struct {
	*stream
	ip string
}

func (s sourced) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(s.ip)} }
