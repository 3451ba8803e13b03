package box

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/joust-dev/joust/internal/netpipe"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/peeruser"
)

const dialTimeout = 10 * time.Second

type hub struct {
	*Hub
	outside host
	// lastControl is the index of the control node that answered last.
	lastControl atomic.Int32
}

// serveHub starts the API server's front, the registry, the volumes' provisioner, the relay and the ways out.
func serveHub(spec *Hub, outside host, a *api) error {
	h := &hub{Hub: spec, outside: outside}
	images, err := openRegistry(a)
	if err != nil {
		return err
	}
	questions, err := net.ListenPacket("udp4", "127.0.0.1:"+strconv.Itoa(ResolverPort))
	if err != nil {
		return err
	}
	go h.resolve(questions)
	go provideVolumes(a)
	go a.dropLeasesBefore(time.Now())
	for _, service := range []struct {
		host  string
		port  int
		serve func(net.Listener)
	}{
		{"", APIPort, each(h.frontAPI)},
		{"", RegistryPort, func(ln net.Listener) { log.Print(images.Serve(gate{ln, h.mayUseRegistry})) }},
		{"", EgressPort, each(h.egress)},
		{"127.0.0.1", ResolverPort, each(func(conn net.Conn) { h.pipeOutside(conn, h.resolver()) })},
		{"", RelayPort, each(h.relay)}, // last, since its answer says that the hub is up
	} {
		ln, err := net.Listen("tcp4", service.host+":"+strconv.Itoa(service.port))
		if err != nil {
			return err
		}
		go service.serve(ln)
		if published := h.Published[service.port]; published != 0 {
			if outside.in(func() { ln, err = net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(published)) }); err != nil {
				return err
			}
			go service.serve(ln)
		}
	}
	return nil
}

// mayUseRegistry admits the cluster itself and, from the host's loopback, the hub's own user.
func (h *hub) mayUseRegistry(client, server netip.AddrPort) (may bool) {
	if !client.Addr().IsLoopback() {
		return !h.Gateway.IsValid() || h.Network.Contains(client.Addr()) && client.Addr() != h.Gateway
	}
	h.outside.in(func() { may = peeruser.Is(os.Geteuid(), client, server) })
	return may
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
				pace.Sleep(ctx, 100*time.Millisecond)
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
	fields := strings.Fields(string(request))
	if len(fields) != 3 || subtle.ConstantTimeCompare([]byte(fields[0]), []byte(h.Token)) != 1 {
		fmt.Fprintln(conn, "the hub refuses that token")
		return
	}
	network := fields[1]
	if network == machineNetwork {
		fmt.Fprintln(conn)
		_ = json.NewEncoder(conn).Encode(ThisMachine(Root))
		return
	}
	target, err := h.dialInside(network, fields[2])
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

func (h *hub) dialInside(network, target string) (net.Conn, error) {
	address, err := netip.ParseAddrPort(target)
	if err != nil || !h.Network.Contains(address.Addr()) || address.Addr() == h.Gateway || network != "tcp" && network != "udp" {
		return nil, errors.New("the hub leads only to TCP and UDP ports of its nodes")
	}
	return net.DialTimeout(network, address.String(), dialTimeout)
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
	// The host's loopback is not outside: there the connection would pass for one of root's.
	if target.Addr().IsGlobalUnicast() && target.String() != conn.LocalAddr().String() { // else it came straight to this port
		h.pipeOutside(conn, target.String())
	}
}

func (h *hub) pipeOutside(conn net.Conn, address string) {
	if target, err := dialOutside(h.outside, "tcp", address); err == nil {
		netpipe.Join(conn, target)
	} else {
		_ = conn.(*net.TCPConn).SetLinger(0) // a reset is the nearest thing to a refusal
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
