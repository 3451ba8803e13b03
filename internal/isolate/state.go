package isolate

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/privatefile"
)

const (
	markFile  = "isolated"
	portsFile = "isolated-ports-v1.json"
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
	for try := range freeport.Isolated.Count {
		if port := freeport.Isolated.At(int(seed.Sum32()) + try); !taken[port] && !freeport.Answers(port) {
			assigned[declared] = port
			return port, writePorts(stateDir, assigned)
		}
	}
	return 0, errors.New("no local port is free")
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
