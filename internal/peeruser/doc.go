// Package peeruser tells which user of this machine is at the other end of a loopback TCP connection.
package peeruser
