package node

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/joust-dev/joust/internal/driver/node/box"
	"github.com/joust-dev/joust/internal/privatefile"
)

// recordFormat is the format version of a cluster's record.
const recordFormat = 1

// record is what stays the same for a cluster's life, keys included.
type record struct {
	Format  int          `json:"format"`
	Network netip.Prefix `json:"network"`
	// Ports maps the hub's ports to the host's loopback.
	Ports     map[int]int `json:"ports"`
	Token     string      `json:"token"`
	Authority authority   `json:"authority"`
}

// Site is one cluster's place on this machine. It is safe for concurrent use, on different nodes.
type Site struct {
	Cluster
	driver driver

	mu     sync.Mutex
	record *record // nil until the hub has been started once
}

// Open returns the site of a cluster, which need not exist yet. It changes nothing.
func Open(cluster Cluster) (*Site, error) {
	s := &Site{Cluster: cluster, driver: &namespaces{cluster}}
	if cluster.Driver == DriverDocker {
		s.driver = &containers{Cluster: cluster}
	}
	data, err := os.ReadFile(s.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &s.record)
	}
	if err == nil && s.record.Format > recordFormat {
		err = errors.New("it was written by a newer joust")
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.recordPath(), err)
	}
	return s, nil
}

func (s *Site) recordPath() string { return filepath.Join(s.Dir, "site.json") }

func (s *Site) current() *record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record == nil {
		return &record{}
	}
	return s.record
}

// APIPort is the API server's direct port on 127.0.0.1. It is 0 before the first StartHub.
func (s *Site) APIPort() int { return s.current().Ports[box.APIPort] }

// Registry is the name of the cluster's registry, on the host and on the nodes.
func (s *Site) Registry() string {
	return "localhost:" + strconv.Itoa(s.current().Ports[box.RegistryPort])
}

// Address is that of the node in a slot. The hub's slot is 0.
func (s *Site) Address(slot int) netip.Addr {
	network := s.current().Network
	if !network.IsValid() {
		network = s.Network
	}
	return address(network, slot)
}

// address skips the network's first address, which is Docker's gateway.
func address(network netip.Prefix, slot int) netip.Addr {
	first := binary.BigEndian.Uint32(network.Masked().Addr().AsSlice())
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, first+2+uint32(slot))))
}

// Dial connects to a TCP or UDP port of a node. For UDP, each Read and Write is one datagram.
func (s *Site) Dial(ctx context.Context, network string, to netip.AddrPort) (net.Conn, error) {
	r := s.current()
	return box.Dial(ctx, "127.0.0.1:"+strconv.Itoa(r.Ports[box.RelayPort]), r.Token, network, to.String())
}

// HubRunning reports whether the hub runs. Without it no node is of use.
func (s *Site) HubRunning(ctx context.Context) bool { return s.driver.running(ctx, hubName) }

// StartHub starts the hub unless it runs. Nodes that have outlived an earlier hub are stopped: start them again.
// The ports stay the same, unless another program has taken one.
func (s *Site) StartHub(ctx context.Context) error {
	if !s.HubRunning(ctx) {
		if err := s.eachBox(ctx, s.driver.stop); err != nil {
			return err
		}
		if err := s.prepareRecord(ctx); err != nil {
			return err
		}
		l, err := s.hubLaunch()
		if err == nil {
			err = s.driver.start(ctx, l)
		}
		if err != nil {
			return err
		}
	}
	return s.until(ctx, hubName, s.pushSandboxImage)
}

func (s *Site) prepareRecord(ctx context.Context) (err error) {
	next := *s.current()
	if next.Format == 0 {
		next = record{Format: recordFormat, Token: rand.Text()}
		if next.Authority, err = newAuthority(s.Name); err != nil {
			return err
		}
	}
	if next.Network, err = s.driver.network(ctx); err != nil {
		return err
	}
	ports := map[int]int{}
	var held []net.Listener
	for _, inner := range []int{box.APIPort, box.RegistryPort, box.RelayPort} {
		var ln net.Listener
		if ln, ports[inner], err = reservePort(next.Ports[inner]); err != nil {
			break
		}
		held = append(held, ln)
	}
	for _, ln := range held {
		ln.Close()
	}
	next.Ports = ports
	data, _ := json.Marshal(next)
	if err == nil {
		err = privatefile.Write(s.recordPath(), data)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.record = &next
	}
	return err
}

// reservePort listens on the wished port, or on one that is neither a node port nor handed to outgoing connections.
func reservePort(wish int) (ln net.Listener, port int, err error) {
	for try := range 100 {
		if port = wish; try > 0 || wish == 0 {
			port = 28000 + mathrand.IntN(2000)
		}
		if ln, err = net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			break
		}
	}
	return ln, port, err
}

// StartNode starts a node unless it runs, on the storage that it had. It does not wait for it to join.
// To change a node's certificate names, proxy or programs, stop it and start it again.
func (s *Site) StartNode(ctx context.Context, n Node) error {
	if s.driver.running(ctx, n.Name) {
		return nil
	}
	if n.Slot < FirstSlot || n.Slot > LastSlot || n.Control != (n.Slot <= LastControlSlot) {
		return fmt.Errorf("node %s cannot have slot %d", n.Name, n.Slot)
	}
	l, err := s.nodeLaunch(n)
	if err != nil {
		return err
	}
	return s.driver.start(ctx, l)
}

// NodeRunning reports whether a node's first process runs.
func (s *Site) NodeRunning(ctx context.Context, name string) bool { return s.driver.running(ctx, name) }

// AwaitNodeEnd returns nil as soon as a node is not running, long before Kubernetes would notice.
func (s *Site) AwaitNodeEnd(ctx context.Context, name string) error { return s.driver.wait(ctx, name) }

// AwaitHubEnd is AwaitNodeEnd for the hub.
func (s *Site) AwaitHubEnd(ctx context.Context) error { return s.driver.wait(ctx, hubName) }

// StopNode ends a node and its pods at once, and keeps its storage.
func (s *Site) StopNode(ctx context.Context, name string) error { return s.driver.stop(ctx, name) }

// RemoveNode stops a node and deletes its storage. Its Node object is the caller's to delete.
func (s *Site) RemoveNode(ctx context.Context, name string) error { return s.driver.remove(ctx, name) }

// Nodes names the nodes that have storage, running or not.
func (s *Site) Nodes(ctx context.Context) ([]string, error) {
	names, err := s.driver.boxes(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == hubName }), err
}

// NodeLog returns the last lines of a node's program, such as kubelet, or of its first process if program is empty.
func (s *Site) NodeLog(ctx context.Context, name, program string) string {
	return s.driver.log(ctx, name, program)
}

// Destroy removes the cluster with all of its data. Of Dir it leaves only what others have put there.
func (s *Site) Destroy(ctx context.Context) error {
	if err := s.eachBox(ctx, s.driver.remove); err != nil {
		return err
	}
	if err := s.driver.release(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record = nil
	return os.RemoveAll(s.recordPath())
}

func (s *Site) eachBox(ctx context.Context, do func(context.Context, string) error) error {
	names, err := s.driver.boxes(ctx)
	failures := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { failures[i] = do(ctx, name) })
	}
	all.Wait()
	return errors.Join(append(failures, err)...)
}
