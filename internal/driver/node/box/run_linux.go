package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Run never returns but with an error. In namespaces, storage is the host's folder that becomes Root.
// In a container it is empty, since the engine has done the mounting.
func Run(storage string) error {
	if os.Getpid() != 1 {
		return errors.New("this command is started by joust, in namespaces of its own")
	}
	var outside host = sameNetwork{}
	if storage != "" {
		// The starter writes a byte once it has recorded this process and plugged in its network.
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return fmt.Errorf("the start was abandoned: %w", err)
		}
		resolver := nameserver() // before /run, where its file may be, is covered
		if err := mountOwn(storage); err != nil {
			return err
		}
		outside = otherNetwork{resolver: resolver}
	} else if err := os.Symlink(os.DevNull, "/dev/kmsg"); err != nil { // the kubelet insists on a kernel log
		return err
	}
	// The kubelet and runc write to cgroups, which an engine mounts read-only.
	if err := unix.Mount("", "/sys/fs/cgroup", "", unix.MS_REMOUNT|unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("making cgroups writable: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return fmt.Errorf("sharing mounts with pods: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(ConfigDir, SpecFile))
	if err != nil {
		return err
	}
	var spec Spec
	if err := json.Unmarshal(data, &spec); err != nil {
		return err
	}
	if err := errors.Join(os.Chdir(ConfigDir), os.MkdirAll(LogDir, 0o755), unix.Sethostname([]byte(spec.Hostname))); err != nil {
		return err
	}
	for _, script := range spec.Setup {
		if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
			return fmt.Errorf("%.80s: %w: %s", script, err, out)
		}
	}
	if spec.Hub != nil {
		if err := serveHub(spec.Hub, outside); err != nil {
			return err
		}
	}
	api, err := newAPI()
	if err != nil {
		return err
	}
	if spec.Node != nil {
		go provideVolumes(api, spec.Hostname)
	}
	return supervise(spec, api.ready)
}

// mountOwn gives a box in namespaces what an engine gives a container. Nothing reaches the host's mounts.
func mountOwn(storage string) error {
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
	}{
		{"", "/", "", unix.MS_REC | unix.MS_PRIVATE},
		{storage, Root, "", unix.MS_BIND},
		{"proc", "/proc", "proc", 0},
		{"sysfs", "/sys", "sysfs", 0},
		{"cgroup2", "/sys/fs/cgroup", "cgroup2", 0},
		{"tmpfs", "/run", "tmpfs", 0},
		{"tmpfs", "/var/log", "tmpfs", 0},
	} {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, ""); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	return nil
}

// reservation is the kubelet's flag that leaves pods exactly the node's size.
func reservation(n *Node) string {
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	milliCPU := 1000 * int64(strings.Count("\n"+string(cpus), "\nprocessor"))
	var kibibytes int64
	if info, err := os.ReadFile("/proc/meminfo"); err == nil {
		kibibytes, _ = strconv.ParseInt(strings.Fields(string(info))[1], 10, 64)
	}
	return fmt.Sprintf("--system-reserved=cpu=%dm,memory=%d", max(milliCPU-n.MilliCPU, 0), max(kibibytes<<10-n.Memory, 0))
}

// nameserver is the first resolver of the network that the box was started from.
func nameserver() string {
	config, _ := os.ReadFile("/etc/resolv.conf")
	for line := range strings.Lines(string(config)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			return fields[1]
		}
	}
	return "127.0.0.1"
}
