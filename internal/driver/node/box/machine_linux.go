package box

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ThisMachine reads what the kubelet does. Its disk is that of the folder dir, if there is one.
func ThisMachine(dir string) Machine {
	m := Machine{Architecture: runtime.GOARCH, HugePages: map[int64]int64{}}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	m.MilliCPU = 1000 * int64(strings.Count("\n"+string(cpus), "\nprocessor"))
	memory, _ := os.ReadFile("/proc/meminfo")
	_, _ = fmt.Sscanf(string(memory), "MemTotal: %d kB", &m.Memory)
	m.Memory <<= 10
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) == nil {
		m.Disk = int64(disk.Blocks) * disk.Frsize
	}
	kinds, _ := filepath.Glob("/sys/kernel/mm/hugepages/hugepages-*kB")
	for _, kind := range kinds {
		var kibibytes int64
		_, _ = fmt.Sscanf(filepath.Base(kind), "hugepages-%dkB", &kibibytes)
		text, _ := os.ReadFile(filepath.Join(kind, "nr_hugepages"))
		count, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		m.HugePages[kibibytes<<10] = count * kibibytes << 10
	}
	return m
}

// reservation is the kubelet's flag that leaves pods exactly the node's size.
func (m Machine) reservation(n Node) string {
	allCPU, allMemory := m.Allocatable(Node{})
	milliCPU, memory := m.Allocatable(n)
	return fmt.Sprintf("--system-reserved=cpu=%dm,memory=%d", allCPU-milliCPU, allMemory-memory)
}
