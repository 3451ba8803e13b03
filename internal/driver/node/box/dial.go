package box

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const maxDatagram = 1<<16 - 1

// Dial connects to a node's TCP or UDP port through the relay of its hub, which is at the address relay.
// The request is a line of token, network and address. The answer is an empty line, or one with an error.
func Dial(ctx context.Context, relay, token, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", relay)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	fmt.Fprintln(conn, token, network, address)
	var answer []byte
	// One byte at a time, since the node's own bytes may follow.
	for next := make([]byte, 1); err == nil; answer = append(answer, next[0]) {
		if _, err = conn.Read(next); next[0] == '\n' {
			break
		}
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err == nil && len(answer) > 0:
		err = errors.New(string(answer))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	if network == "udp" {
		return datagrams{conn}, nil
	}
	return conn, nil
}

// machineNetwork is what a request to the relay names to be told of the hub's Machine.
const machineNetwork = "machine"

// AskMachine asks a hub what it runs on. It answers once all of its ports are open.
func AskMachine(ctx context.Context, relay, token string) (m Machine, err error) {
	conn, err := Dial(ctx, relay, token, machineNetwork, "-")
	if err != nil {
		return m, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	err = json.NewDecoder(conn).Decode(&m)
	return m, err
}

// datagrams carries each Write as one Read, behind two bytes of length.
type datagrams struct{ net.Conn }

func (d datagrams) Write(p []byte) (int, error) {
	if len(p) > maxDatagram {
		return 0, errors.New("the datagram is too long")
	}
	_, err := d.Conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(p))), p...))
	return len(p), err
}

func (d datagrams) Read(p []byte) (int, error) {
	var header [2]byte
	if _, err := io.ReadFull(d.Conn, header[:]); err != nil {
		return 0, err
	}
	length := int(binary.BigEndian.Uint16(header[:]))
	n, err := io.ReadFull(d.Conn, p[:min(length, len(p))])
	if err == nil {
		_, err = io.CopyN(io.Discard, d.Conn, int64(length-n))
	}
	return n, err
}
