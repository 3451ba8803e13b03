package isolate

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/privatefile"
)

const (
	markFile  = "isolated"
	portsFile = "isolated-ports-v1.json"
	// The range ends where that of package freeport begins, since a replica could take a port that is only remembered.
	firstPort, portCount = 22000, 6000
)

// Remember notes in a project's state folder whether its last start was isolated, for down.
func Remember(stateDir string, isolated bool) error {
	path := filepath.Join(stateDir, markFile)
	if !isolated {
		if !Remembered(stateDir) {
			return nil
		}
		return os.Remove(path)
	}
	return privatefile.Write(path, nil)
}

// Remembered reports whether the project's last start was isolated.
func Remembered(stateDir string) bool { return hostpath.Exists(filepath.Join(stateDir, markFile)) }

// AssignPort returns the port that the project with that state folder uses in place
// of a declared one. A new one is free, and unused by the projects beside it, running or not.
func AssignPort(stateDir string, declared int) (int, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return 0, err
	}
	projects := filepath.Dir(stateDir)
	lock := flock.New(filepath.Join(projects, "ports.lock"))
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer func() { _ = lock.Unlock() }()

	assigned := readPorts(stateDir)
	if port := assigned[declared]; port != 0 {
		return port, nil
	}
	taken := map[int]bool{}
	siblings, _ := os.ReadDir(projects) // it was made above
	for _, sibling := range siblings {
		for _, port := range readPorts(filepath.Join(projects, sibling.Name())) {
			taken[port] = true
		}
	}
	seed := fnv.New32a()
	_, _ = fmt.Fprint(seed, stateDir, declared)
	for try := range portCount {
		if port := firstPort + (int(seed.Sum32()%portCount)+try)%portCount; !taken[port] && isFree(port) {
			assigned[declared] = port
			return port, writePorts(stateDir, assigned)
		}
	}
	return 0, errors.New("no local port is free")
}

// isFree dials, because a probing listener could live on in a child that is being forked.
func isFree(port int) bool {
	conn, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

// readPorts takes a missing or damaged file as empty: the ports are then chosen anew.
func readPorts(stateDir string) map[int]int {
	var ports map[int]int
	data, _ := os.ReadFile(filepath.Join(stateDir, portsFile))
	if json.Unmarshal(data, &ports) != nil || ports == nil {
		return map[int]int{}
	}
	return ports
}

func writePorts(stateDir string, ports map[int]int) error {
	data, err := json.Marshal(ports)
	if err != nil {
		return err
	}
	return privatefile.Write(filepath.Join(stateDir, portsFile), data)
}
