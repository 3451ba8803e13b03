package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/joust-dev/joust/internal/driver/node/box"
	"github.com/joust-dev/joust/internal/privatefile"
)

func (d *namespaces) start(ctx context.Context, l launch) error {
	for name, content := range l.files {
		if err := privatefile.Write(d.outside(l.name, box.ConfigDir+"/"+name), content); err != nil {
			return err
		}
	}
	if err := d.stop(ctx, l.name); err != nil { // one that died has left its cgroups
		return err
	}
	output, err := os.OpenFile(d.path(l.name, "output"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	cmd := exec.Command(d.Joust, box.Command, d.path(l.name, "storage"))
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", []string{"PATH=" + searchPath(d.Env)}, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true,
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP}
	if cgroup := makeCgroup(d.cgroup(l.name)); cgroup != nil {
		defer func() { _ = cgroup.Close() }()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(cgroup.Fd())
	}
	if l.name == hubName {
		host, err := os.Open("/proc/thread-self/ns/net")
		if err != nil {
			return err
		}
		defer func() { _ = host.Close() }()
		cmd.ExtraFiles = []*os.File{host}
	}
	// The box waits for a byte. If this process dies first, it ends, and so is never left unrecorded.
	goAhead, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer goAhead.Close()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making the namespaces of %s: %w", l.name, err)
	}
	pid := cmd.Process.Pid
	err = privatefile.Write(d.path(l.name, "process"), []byte(strconv.Itoa(pid)+" "+birth(pid)))
	go func() { _ = cmd.Wait() }()
	if err == nil && l.name != hubName {
		err = d.plugIn(ctx, pid, l)
	}
	if err == nil {
		_, err = goAhead.Write([]byte{0})
	}
	return err
}

// plugIn joins a node to the hub's bridge. The pair of interfaces goes when the node does.
func (d *namespaces) plugIn(ctx context.Context, pid int, l launch) error {
	hub := d.open(hubName)
	if hub == nil {
		return errors.New("the cluster's hub is not running")
	}
	defer func() { _ = hub.Close() }()
	// A slot keeps its hardware address, so that neighbours reach a node's successor at once.
	ip := l.address.As4()
	script := fmt.Sprintf("link add node%d master %s up type veth peer name %s address 02:00:%02x:%02x:%02x:%02x netns %[1]d",
		pid, bridge, uplink, ip[0], ip[1], ip[2], ip[3])
	var out []byte
	var failure error
	err := box.InNetwork(int(hub.Fd()), func() {
		out, failure = exec.CommandContext(ctx, lookPath(d.Env, "ip"), strings.Fields(script)...).CombinedOutput()
	})
	if err := errors.Join(err, failure); err != nil {
		return fmt.Errorf("connecting %s to the hub: %w: %s", l.name, err, out)
	}
	return nil
}

// birth tells a live process from any other that has had its id. It is "" for one that has ended.
func birth(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	const state, startTime = 0, 19 // among the fields after the name
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTime {
		return ""
	}
	// The first thread is a zombie before the others have gone, and with them the box's other processes.
	if threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)); fields[state] == "Z" && len(threads) <= 1 {
		return ""
	}
	return fields[startTime] + "@" + strings.TrimSpace(string(boot))
}

// open returns a descriptor of the box's first process, or nil if it is not running.
func (d *namespaces) open(name string) *os.File {
	record, _ := os.ReadFile(d.path(name, "process"))
	number, born, _ := strings.Cut(string(record), " ")
	pid, _ := strconv.Atoi(number)
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	if born == "" || birth(pid) != born || unix.SetNonblock(fd, true) != nil {
		_ = unix.Close(fd)
		return nil
	}
	return os.NewFile(uintptr(fd), name)
}

func (d *namespaces) running(_ context.Context, name string) (bool, error) {
	process := d.open(name)
	return process != nil && process.Close() == nil, nil
}

func (d *namespaces) wait(ctx context.Context, name string) error { return d.await(ctx, name, 0) }

func (d *namespaces) stop(ctx context.Context, name string) error {
	if err := d.await(ctx, name, unix.SIGKILL); err != nil {
		return err
	}
	return removeCgroup(ctx, d.cgroup(name))
}

// await sends a signal, or none if it is 0, and waits for the box's end.
func (d *namespaces) await(ctx context.Context, name string, signal unix.Signal) error {
	process := d.open(name)
	if process == nil {
		return nil
	}
	defer func() { _ = process.Close() }()
	defer context.AfterFunc(ctx, func() { _ = process.SetReadDeadline(time.Now()) })()
	raw, err := process.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Read(func(fd uintptr) bool {
		_ = unix.PidfdSendSignal(int(fd), signal, nil, 0)
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
