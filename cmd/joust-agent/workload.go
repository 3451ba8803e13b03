//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/joust-dev/joust/internal/agent/nodefiles"
	"github.com/joust-dev/joust/internal/agent/relay"
)

func serveRelay([]string) error {
	control, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", relay.ControlPort))
	if err != nil {
		return err
	}
	return relay.Serve(control, "")
}

// install copies this program to a path that the pod's other containers mount.
func install(args []string) error {
	if len(args) != 1 {
		return errors.New("install takes a path")
	}
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(args[0], program, 0o755), os.Chmod(args[0], 0o755))
}

// drain is a preStop hook. It waits for the proxy's requests, then becomes the container's own hook, if any.
func drain(args []string) error {
	if len(args) < 2 {
		return errors.New("drain takes an address, a time limit and perhaps a command")
	}
	limit, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	relay.AwaitDrain(args[0], os.Getenv("HOSTNAME"), limit)
	hook := args[2:]
	if len(hook) == 0 {
		return nil
	}
	program, err := exec.LookPath(hook[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, hook, os.Environ())
}

// volume does one thing to a path of a workload's storage.
func volume(args []string) error {
	actions := map[string]func(string) error{
		"open": nodefiles.Open, "empty": nodefiles.Empty, "remove": os.RemoveAll,
		"unpack": func(dir string) error { return nodefiles.Unpack(os.Stdin, dir) },
		"has":    func(path string) error { _, err := os.Stat(path); return err },
	}
	if len(args) != 2 || actions[args[0]] == nil {
		return errors.New("unknown volume action")
	}
	return actions[args[0]](args[1])
}
