// Package relay carries connections between the daemon and a cluster's network,
// in both directions, over one tunnel to a pod.
//
// Each stream of the tunnel starts with a line. The daemon sends "listen PORT..."
// or "tcp ADDRESS" or "udp ADDRESS", and gets a line back that is empty or an error.
// The pod sends "PORT SOURCE-IP" for each connection that it has accepted.
package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// ControlPort is where the pod waits for the tunnel, on its loopback only.
const ControlPort = 10350

const (
	maxLine     = 64 << 10
	maxDatagram = 1<<16 - 1
)

func tunnelConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.AcceptBacklog = 2048
	config.KeepAliveInterval = 15 * time.Second
	config.ConnectionWriteTimeout = 30 * time.Second
	config.MaxStreamWindowSize = 1 << 20
	return config
}

// stream gives a stream of the tunnel the two ways of closing that TCP has.
type stream struct {
	*yamux.Stream
	closed atomic.Bool
}

// CloseWrite is all that yamux's own Close does.
func (s *stream) CloseWrite() error { return s.Stream.Close() }

func (s *stream) Close() error {
	s.closed.Store(true)
	_ = s.SetDeadline(time.Unix(1, 0))
	return s.Stream.Close()
}

func (s *stream) Read(p []byte) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := s.Stream.Read(p)
	if err != nil && s.closed.Load() {
		err = net.ErrClosed
	}
	return n, err
}

func writeLine(w io.Writer, line string) error {
	_, err := io.WriteString(w, strings.ReplaceAll(line, "\n", " ")+"\n")
	return err
}

// readLine takes nothing beyond the line.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for one := make([]byte, 1); len(line) < maxLine; line = append(line, one[0]) {
		if _, err := io.ReadFull(r, one); err != nil {
			return "", err
		}
		if one[0] == '\n' {
			return string(line), nil
		}
	}
	return "", errors.New("the relay's line is too long")
}

// datagrams keeps the bounds of each Write, with a length before it.
type datagrams struct{ net.Conn }

func (d datagrams) Write(p []byte) (int, error) {
	p = p[:min(len(p), maxDatagram)]
	_, err := d.Conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(p))), p...))
	return len(p), err
}

func (d datagrams) Read(p []byte) (int, error) {
	var size [2]byte
	if _, err := io.ReadFull(d.Conn, size[:]); err != nil {
		return 0, err
	}
	n := int(binary.BigEndian.Uint16(size[:]))
	if n > len(p) {
		return 0, io.ErrShortBuffer
	}
	return io.ReadFull(d.Conn, p[:n])
}
