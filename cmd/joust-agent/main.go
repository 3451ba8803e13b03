//go:build linux

// Command joust-agent is the small static helper that runs inside containers.
// It may import only the standard library, yamux and this module's own packages.
// After a change, run `go generate ./internal/agent/binaries`.
package main

import (
	"fmt"
	"os"

	"github.com/joust-dev/joust/internal/agent/inside"
)

var modes = map[string]func(args []string) error{
	"check":     func([]string) error { return nil },
	"drain":     drain,
	"install":   install,
	"pause":     pause,
	"relay":     serveRelay,
	"serve":     func([]string) error { return inside.Serve(os.Stdin, os.Stdout) },
	"supervise": supervise,
	"volume":    volume,
}

func main() {
	if len(os.Args) < 2 || modes[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "joust-agent: this program is started by joust")
		os.Exit(2)
	}
	if err := modes[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "joust-agent:", err)
		os.Exit(1)
	}
}

func supervise(args []string) error {
	code, err := inside.Supervise(args)
	if err == nil {
		os.Exit(code)
	}
	return err
}
