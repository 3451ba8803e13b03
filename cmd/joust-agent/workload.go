//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"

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
