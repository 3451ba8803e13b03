package node

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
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
	// FormerRegistryPorts were lost to other programs. Pods may still name images by them.
	FormerRegistryPorts []int `json:"formerRegistryPorts,omitempty"`
	// Machine is what the hub found when it last started.
	Machine box.Machine `json:"machine,omitzero"`
}

// Site is one cluster's place on this machine. It is safe for concurrent use, on different nodes.
type Site struct {
	Cluster
	driver driver
	ports  portClaims

	mu     sync.Mutex
	record *record // nil until the hub has been started once
}

// Open returns the site of a cluster, which need not exist yet. It changes nothing.
func Open(cluster Cluster) (*Site, error) {
	s := &Site{Cluster: cluster, driver: &namespaces{cluster}}
	if cluster.Driver == DriverDocker {
		s.driver = &containers{Cluster: cluster, engine: newEngine(cluster.Env)}
	}
	data, err := os.ReadFile(s.recordPath())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &s.record)
	}
	if err == nil && s.current().Format > recordFormat {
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
func (s *Site) Registry() string { return registryAt(s.current().Ports[box.RegistryPort]) }

func registryAt(port int) string { return "localhost:" + strconv.Itoa(port) }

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
	return box.Dial(ctx, loopback(r.Ports[box.RelayPort]), r.Token, network, to.String())
}

// HubRunning reports whether the hub is known to run. Without it no node is of use.
func (s *Site) HubRunning(ctx context.Context) bool {
	running, _ := s.driver.running(ctx, hubName)
	return running
}

// HubEnded reports whether the hub is known not to run. While the engine is silent, neither it nor HubRunning is true.
func (s *Site) HubEnded(ctx context.Context) bool {
	running, err := s.driver.running(ctx, hubName)
	return !running && err == nil
}

// StartHub starts the hub unless it runs. Nodes that have outlived an earlier hub are stopped: start them again.
// The ports stay the same, unless another program has taken one.
func (s *Site) StartHub(ctx context.Context) error {
	running, err := s.driver.running(ctx, hubName)
	if err == nil && (!running || s.current().Format == 0) {
		err = s.launchHub(ctx)
	}
	if err != nil {
		return err
	}
	next := *s.current()
	if err := s.until(ctx, hubName, func(ctx context.Context) (err error) { next.Machine, err = s.askHub(ctx); return err }); err != nil {
		return err
	}
	if reflect.DeepEqual(next.Machine, s.current().Machine) {
		return nil
	}
	return s.save(next)
}

func (s *Site) launchHub(ctx context.Context) (err error) {
	if err := s.eachBox(ctx, s.driver.stop); err != nil {
		return err
	}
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
	withDoor, err := s.driver.needsDoor(ctx)
	if err != nil {
		return err
	}
	former := next.Ports[box.RegistryPort]
	if next.Ports, err = s.ports.choose(next.Ports); err != nil {
		return err
	}
	if former != 0 && former != next.Ports[box.RegistryPort] {
		next.FormerRegistryPorts = append(slices.Clip(next.FormerRegistryPorts), former)
	}
	if err := s.save(next); err != nil {
		return err
	}
	if s.Image == "" || s.Driver == DriverNamespace {
		_, _ = installedVersion(ctx, s.Env, s.Dir) // now there is a folder, and the next Check is quick
	}
	l, err := s.hubLaunch(withDoor)
	if err != nil {
		return err
	}
	return s.driver.start(ctx, l)
}

func (s *Site) save(next record) error {
	data, err := json.Marshal(next)
	if err == nil {
		err = privatefile.Write(s.recordPath(), data)
	}
	if err == nil {
		// The folder may have been there before, and volumes hold files of any mode.
		err = os.Chmod(s.Dir, 0o700)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.record = &next
	}
	return err
}

// StartNode starts a node unless it runs, on the storage that it had. It does not wait for it to join.
// To change a node's proxy or programs, stop it and start it again.
func (s *Site) StartNode(ctx context.Context, n Node) error {
	if running, err := s.driver.running(ctx, n.Name); running || err != nil {
		return err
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

// NodeRunning reports whether a node's first process runs. An engine's silence is not taken for a node's death.
func (s *Site) NodeRunning(ctx context.Context, name string) bool {
	running, err := s.driver.running(ctx, name)
	return running || err != nil
}

// AwaitNodeEnd returns nil as soon as a node is not running, long before Kubernetes would notice.
func (s *Site) AwaitNodeEnd(ctx context.Context, name string) error { return s.driver.wait(ctx, name) }

// AwaitHubEnd is AwaitNodeEnd for the hub.
func (s *Site) AwaitHubEnd(ctx context.Context) error { return s.driver.wait(ctx, hubName) }

// StopNode ends a node and its pods at once, and keeps its storage.
func (s *Site) StopNode(ctx context.Context, name string) error { return s.driver.stop(ctx, name) }

// RemoveNode stops a node and deletes its storage, but no persistent volume. Its Node object is the caller's to delete.
func (s *Site) RemoveNode(ctx context.Context, name string) error { return s.driver.remove(ctx, name) }

// Nodes names the nodes that have storage, running or not.
func (s *Site) Nodes(ctx context.Context) ([]string, error) {
	names, err := s.driver.boxes(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return name == hubName }), err
}

// NodeLog returns the last lines of a node's program, such as kubelet, or of its first process if program is empty.
func (s *Site) NodeLog(ctx context.Context, name, program string) string {
	if program == "" {
		return lastLines(s.driver.output(ctx, name))
	}
	return lastLines(s.driver.read(ctx, name, box.LogDir+"/"+program+".log"))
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
	s.ports.release()
	return errors.Join(os.RemoveAll(filepath.Join(s.Dir, versionFile)), os.RemoveAll(s.recordPath()))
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
