package peeruser

import (
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
)

func TestOwnerInTable(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 0100007F:286E 0100007F:B100 01 00000000:00000000 00:00000000 00000000  1000        0 191 1
   1: 0100007F:B100 0100007F:286E 01 00000000:00000000 00:00000000 00000000  1001        0 192 1
   2: 0100007F:B101 0100007F:286E 05 00000000:00000000 03:00000895 00000000     0        0 0 3
`
	if uid, found := ownerInTable(strings.NewReader(table), "0100007F:B100", "0100007F:286E"); !found || uid != 1001 {
		t.Errorf("the client's end belongs to %d (found: %v), want 1001", uid, found)
	}
	if uid, found := ownerInTable(strings.NewReader(table), "0100007F:B101", "0100007F:286E"); found {
		t.Errorf("a closed socket passed for one of user %d", uid)
	}
}

func TestOwnConnectionIsKnown(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ln.Close() }()
	conn, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	client, server := netip.MustParseAddrPort(conn.LocalAddr().String()), netip.MustParseAddrPort(ln.Addr().String())
	if !Is(os.Geteuid(), client, server) || AnotherListens(server) {
		t.Errorf("a connection between sockets of user %d was taken for another's", os.Geteuid())
	}
	if Is(os.Geteuid(), netip.AddrPortFrom(client.Addr(), 1), server) {
		t.Error("a connection that does not exist was admitted")
	}
}
