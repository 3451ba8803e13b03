//go:build !linux

package auth

import "net/netip"

// isOwnUser admits every user of the machine, since only Linux tells who owns a TCP socket.
func isOwnUser(_, _ netip.AddrPort) bool { return true }

func listensForAnotherUser(netip.AddrPort) bool { return false }
