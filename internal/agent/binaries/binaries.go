// Package binaries holds joust-agent for each kind of container. The builds are
// committed, so that `go install` works and the host's own system does not matter.
package binaries

//go:generate go run ./generate

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"fmt"
	"io"
)

var (
	//go:embed linux-amd64.gz
	amd64 []byte
	//go:embed linux-arm64.gz
	arm64 []byte
	//go:embed sources.sha256
	sources string
)

// ID changes whenever the agent's source does.
func ID() string { return sources[:12] }

// For returns the Linux executable for a processor, named as by Go or by `uname -m`.
func For(arch string) ([]byte, error) {
	var packed []byte
	switch arch {
	case "amd64", "x86_64":
		packed = amd64
	case "arm64", "aarch64":
		packed = arm64
	default:
		return nil, fmt.Errorf("joust has an agent for amd64 and arm64, but none for %q", arch)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
