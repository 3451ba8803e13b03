package node

import (
	"errors"
	"net"
	"strconv"
	"sync"

	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/driver/node/box"
)

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// portClaims keeps other clusters off the ports that a hub has yet to bind. A claim
// is the UDP port of the same number, which the kernel gives to one socket only.
type portClaims struct {
	mu   sync.Mutex
	held []net.PacketConn
}

// choose maps each of the hub's ports to one of the host's: the former one if it is free.
func (c *portClaims) choose(former map[int]int) (map[int]int, error) {
	ports := map[int]int{}
	for _, inner := range []int{box.APIPort, box.RegistryPort, box.RelayPort} {
		port := former[inner]
		if port != 0 {
			c.claim(port) // this site may hold it already
		}
		for try := 0; port == 0 || freeport.Answers(port); try++ {
			if try == freeport.Hubs.Count {
				return nil, errors.New("no loopback port is free for the cluster")
			}
			if port = freeport.Hubs.Random(); !c.claim(port) {
				port = 0
			}
		}
		ports[inner] = port
	}
	return ports, nil
}

func (c *portClaims) claim(port int) bool {
	claim, err := net.ListenPacket("udp4", loopback(port))
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = append(c.held, claim)
	}
	return err == nil
}

func (c *portClaims) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, claim := range c.held {
		_ = claim.Close()
	}
	c.held = nil
}
