package proxy

import "net"

// isSpent cannot look at a socket here without waiting, so freshConnLife is the only guard.
func isSpent(net.Conn) bool { return false }
