package box

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Run never returns but with an error. In namespaces, storage is the host's folder that becomes Root.
// In a container it is empty, since the engine has done the mounting.
func Run(storage string) error {
	if door := os.Getenv(DoorVariable); door != "" {
		return serveDoor(door)
	}
	if os.Getpid() != 1 {
		return errors.New("this command is started by joust, in namespaces of its own")
	}
	var outside host = sameNetwork{}
	if storage != "" {
		// The starter writes a byte once it has recorded this process and plugged in its network.
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return fmt.Errorf("the start was abandoned: %w", err)
		}
		outside = newOtherNetwork() // before /run, where its resolv.conf may be, is covered
		if err := mountOwn(storage); err != nil {
			return err
		}
	} else if err := os.Symlink(os.DevNull, "/dev/kmsg"); err != nil { // the kubelet insists on a kernel log
		return err
	}
	// The kubelet and runc write to cgroups, which an engine mounts read-only.
	if err := unix.Mount("", "/sys/fs/cgroup", "", unix.MS_REMOUNT|unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("making cgroups writable: %w", err)
	}
	leaveTopCgroup()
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
	api, err := newAPI()
	if err == nil && spec.Hub != nil {
		err = serveHub(spec.Hub, outside, api)
	}
	if err != nil {
		return err
	}
	return supervise(spec, api.ready)
}

// mountOwn gives a box in namespaces what an engine gives a container. Nothing reaches the host's mounts.
func mountOwn(storage string) error {
	// Storage is DIR/boxes/NAME/storage.
	shared, sharedInside := filepath.Join(storage, "../../..", SharedStorage), filepath.Join(storage, filepath.Base(VolumesDir))
	if err := errors.Join(os.MkdirAll(shared, 0o700), os.MkdirAll(sharedInside, 0o700)); err != nil {
		return err
	}
	resolver := resolverPath()
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
	}{
		{"", "/", "", unix.MS_REC | unix.MS_PRIVATE},
		{shared, sharedInside, "", unix.MS_BIND},
		{storage, Root, "", unix.MS_BIND | unix.MS_REC},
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
	return coverResolver(resolver)
}

// coverResolver has a node's own programs ask the hub for names, since the host's resolver is out of their reach.
func coverResolver(path string) error {
	own := filepath.Join(ConfigDir, ResolverFile)
	if _, err := os.Stat(own); err != nil || path == "" {
		return nil
	}
	if strings.HasPrefix(path, "/run/") { // which is this box's own by now, and empty
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			return err
		}
	}
	return unix.Mount(own, path, "", unix.MS_BIND, "")
}

// leaveTopCgroup moves the box one cgroup down, since one that has processes cannot hand controllers to those of pods.
func leaveTopCgroup() {
	if own, _ := os.ReadFile("/proc/self/cgroup"); strings.HasSuffix(string(own), "0::/\n") {
		// Only the top of the whole machine has no type, and may have both.
		if _, err := os.Stat("/sys/fs/cgroup/cgroup.type"); err == nil && os.Mkdir("/sys/fs/cgroup/box", 0o755) == nil {
			_ = os.WriteFile("/sys/fs/cgroup/box/cgroup.procs", []byte("1"), 0)
		}
	}
}
