package peeruser

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// tcpTable lists the sockets in the network of the thread that reads it.
const tcpTable = "/proc/thread-self/net/tcp"

// Is reports whether the client's end of a loopback connection belongs to a user, or to root, who can act as any.
func Is(user int, client, server netip.AddrPort) bool {
	// The kernel's list can skip a row when other sockets close while it is read.
	for range 3 {
		if uid, found := socketOwner(client, server); found {
			return uid == user || uid == 0
		}
	}
	return false
}

// AnotherListens reports whether the listener at a loopback address is known to be another user's.
func AnotherListens(server netip.AddrPort) bool {
	anyAddrs := []netip.Addr{netip.IPv6Unspecified()}
	if server.Addr().Is4() {
		anyAddrs = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	}
	for _, addr := range append([]netip.Addr{server.Addr()}, anyAddrs...) {
		for _, nobody := range anyAddrs {
			file, ipv6 := tcpTable, nobody.Is6()
			if ipv6 {
				file += "6"
			} else if addr.Is6() {
				continue
			}
			local, remote := netip.AddrPortFrom(addr, server.Port()), netip.AddrPortFrom(nobody, 0)
			if uid, found := ownerInFile(file, procAddr(local, ipv6), procAddr(remote, ipv6)); found {
				return uid != os.Geteuid() && uid != 0
			}
		}
	}
	return false
}

func socketOwner(local, remote netip.AddrPort) (uid int, found bool) {
	if local.Addr().Unmap().Is4() {
		if uid, found = ownerInFile(tcpTable, procAddr(local, false), procAddr(remote, false)); found {
			return uid, true
		}
	}
	// An IPv6 socket can speak IPv4 too.
	return ownerInFile(tcpTable+"6", procAddr(local, true), procAddr(remote, true))
}

func ownerInFile(path, local, remote string) (uid int, found bool) {
	f, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer func() { _ = f.Close() }()
	return ownerInTable(f, local, remote)
}

// ownerInTable reads the format of /proc/net/tcp.
func ownerInTable(table io.Reader, local, remote string) (uid int, found bool) {
	const uidColumn, inodeColumn = 7, 9
	pair := " " + local + " " + remote + " "
	for rows := bufio.NewScanner(table); rows.Scan(); {
		if !strings.Contains(rows.Text(), pair) {
			continue
		}
		// A socket that its process has closed has no inode, and is listed as root's.
		if columns := strings.Fields(rows.Text()); len(columns) > inodeColumn && columns[inodeColumn] != "0" {
			uid, err := strconv.Atoi(columns[uidColumn])
			return uid, err == nil
		}
	}
	return 0, false
}

// procAddr spells an address as the kernel does: 32-bit words in the machine's byte order.
func procAddr(addr netip.AddrPort, ipv6 bool) string {
	full := addr.Addr().As16()
	raw := full[:]
	if !ipv6 {
		raw = raw[12:]
	}
	var text string
	for ; len(raw) > 0; raw = raw[4:] {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(raw))
	}
	return text + fmt.Sprintf(":%04X", addr.Port())
}
