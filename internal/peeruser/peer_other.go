//go:build !linux

package peeruser

import "net/netip"

// Is admits every user of the machine, since only Linux tells who owns a TCP socket.
func Is(_ int, _, _ netip.AddrPort) bool { return true }

// AnotherListens is never known here.
func AnotherListens(netip.AddrPort) bool { return false }
