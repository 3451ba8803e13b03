package box

import (
	"bufio"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"golang.org/x/sys/unix"

	"github.com/joust-dev/joust/internal/netpipe"
)

const dialTimeout = 10 * time.Second

type hub struct {
	*Hub
	outside host
	// lastControl is the index of the control node that answered last.
	lastControl atomic.Int32
}

// serveHub starts the API server's front, the registry, the relay and the ways out.
func serveHub(spec *Hub, outside host) error {
	h := &hub{Hub: spec, outside: outside}
	const blobs = Root + "/registry"
	if err := os.MkdirAll(blobs, 0o700); err != nil {
		return err
	}
	images := &http.Server{ReadHeaderTimeout: dialTimeout,
		Handler: registry.New(registry.WithBlobHandler(registry.NewDiskBlobHandler(blobs)), registry.Logger(log.New(io.Discard, "", 0)))}
	services := map[int]func(net.Listener){
		APIPort:      each(h.frontAPI),
		RegistryPort: func(ln net.Listener) { log.Print(images.Serve(ln)) },
		RelayPort:    each(h.relay),
		EgressPort:   each(h.egress),
		ResolverPort: each(func(conn net.Conn) { h.pipeOutside(conn, h.resolver()) }),
	}
	for port, serve := range services {
		ln, err := net.Listen("tcp4", ":"+strconv.Itoa(port))
		if err != nil {
			return err
		}
		go serve(ln)
		if published := h.Published[port]; published != 0 {
			if outside.in(func() { ln, err = net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(published)) }); err != nil {
				return err
			}
			go serve(ln)
		}
	}
	questions, err := net.ListenPacket("udp4", "127.0.0.1:"+strconv.Itoa(ResolverPort))
	if err == nil {
		go h.resolve(questions)
	}
	return err
}

func each(handle func(net.Conn)) func(net.Listener) {
	return func(ln net.Listener) {
		for {
			conn, err := ln.Accept()
			if err != nil {
				log.Print(err)
				time.Sleep(time.Second)
				continue
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}
}

// frontAPI passes a connection to a control node. The hub is told of none: it tries
// the one that answered last, and shortly after it every address that one can have.
func (h *hub) frontAPI(conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	found := make(chan net.Conn)
	preferred := int(h.lastControl.Load())
	for i, address := range h.Controls {
		go func() {
			if i != preferred {
				select {
				case <-time.After(100 * time.Millisecond):
				case <-ctx.Done():
				}
			}
			for ctx.Err() == nil {
				control, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, APIPort).String())
				if err != nil {
					time.Sleep(50 * time.Millisecond)
					continue
				}
				select {
				case found <- control:
					h.lastControl.Store(int32(i))
				case <-ctx.Done():
					control.Close()
				}
				return
			}
		}()
	}
	select {
	case control := <-found:
		cancel()
		netpipe.Join(conn, control)
	case <-ctx.Done():
	}
}

// relay serves Dial.
func (h *hub) relay(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(dialTimeout))
	// The client sends nothing more until it is answered, so the buffer holds only this line.
	request, _, _ := bufio.NewReaderSize(conn, 256).ReadLine()
	_ = conn.SetReadDeadline(time.Time{})
	target, network, err := h.dialFor(strings.Fields(string(request)))
	if err != nil {
		fmt.Fprintln(conn, err)
		return
	}
	defer target.Close()
	fmt.Fprintln(conn)
	if network == "udp" {
		relayDatagrams(datagrams{conn}, target)
	} else {
		netpipe.Join(conn, target)
	}
}

func (h *hub) dialFor(request []string) (conn net.Conn, network string, err error) {
	if len(request) != 3 || subtle.ConstantTimeCompare([]byte(request[0]), []byte(h.Token)) != 1 {
		return nil, "", errors.New("the hub refuses that token")
	}
	address, err := netip.ParseAddrPort(request[2])
	if network = request[1]; err != nil || !h.Network.Contains(address.Addr()) || network != "tcp" && network != "udp" {
		return nil, "", errors.New("the hub leads only to TCP and UDP ports of its nodes")
	}
	conn, err = net.DialTimeout(network, address.String(), dialTimeout)
	return conn, network, err
}

func relayDatagrams(a, b net.Conn) {
	pass := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, maxDatagram); ; {
			n, err := from.Read(buffer)
			if err == nil {
				_, err = to.Write(buffer[:n])
			}
			if err != nil {
				return
			}
		}
	}
	go pass(a, b)
	pass(b, a)
}

// egress makes, from the host, a connection that a rule has redirected to the hub.
func (h *hub) egress(conn net.Conn) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return
	}
	var original *unix.IPv6Mreq // of the right size for a sockaddr_in
	if raw.Control(func(fd uintptr) { original, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST) }) != nil || err != nil {
		return
	}
	bytes := original.Multiaddr
	target := netip.AddrPortFrom(netip.AddrFrom4([4]byte(bytes[4:8])), uint16(bytes[2])<<8|uint16(bytes[3]))
	if target.String() != conn.LocalAddr().String() { // else it came straight to this port
		h.pipeOutside(conn, target.String())
	}
}

func (h *hub) pipeOutside(conn net.Conn, address string) {
	if target, err := dialOutside(h.outside, "tcp", address); err == nil {
		netpipe.Join(conn, target)
	}
}

func (h *hub) resolver() string { return net.JoinHostPort(h.outside.nameserver(), "53") }

// resolve passes DNS questions to the host's resolver.
func (h *hub) resolve(questions net.PacketConn) {
	for {
		buffer := make([]byte, 4096)
		n, asker, err := questions.ReadFrom(buffer)
		if err != nil {
			log.Print(err)
			return
		}
		go func() {
			upstream, err := dialOutside(h.outside, "udp", h.resolver())
			if err != nil {
				return
			}
			defer upstream.Close()
			_ = upstream.SetDeadline(time.Now().Add(dialTimeout))
			if _, err = upstream.Write(buffer[:n]); err == nil {
				if n, err = upstream.Read(buffer); err == nil {
					_, _ = questions.WriteTo(buffer[:n], asker)
				}
			}
		}()
	}
}
