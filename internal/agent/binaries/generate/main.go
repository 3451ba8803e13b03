// Command generate rebuilds the embedded agents. The same source and Go version give the same bytes.
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"go/build"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	module      = "github.com/joust-dev/joust/"
	mainPackage = "cmd/joust-agent"
	// tunnelLibrary is small, imports nothing, and keeps its wire format from one version to the next.
	tunnelLibrary = "github.com/hashicorp/yamux"
)

func main() {
	const root = "../../.." // from the package that go generate runs in
	digest, err := sourceDigest(root)
	if err != nil {
		log.Fatal(err)
	}
	for _, arch := range []string{"amd64", "arm64"} {
		if err := compile(arch); err != nil {
			log.Fatal(err)
		}
	}
	if err := os.WriteFile("sources.sha256", []byte(digest), 0o644); err != nil {
		log.Fatal(err)
	}
}

func compile(arch string) error {
	dir, err := os.MkdirTemp("", "joust-agent")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "agent")
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", program, module+mainPackage)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("building the agent for %s: %w", arch, err)
	}
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, err = writer.Write(content)
	return cmp.Or(err, writer.Close(), os.WriteFile("linux-"+arch+".gz", packed.Bytes(), 0o644))
}

// sourceDigest hashes the agent's files, and fails if it imports another module.
func sourceDigest(root string) (string, error) {
	linux := build.Default
	linux.GOOS, linux.GOARCH, linux.CgoEnabled = "linux", "amd64", false
	hash := sha256.New()
	for packages, i := []string{mainPackage}, 0; i < len(packages); i++ {
		found, err := linux.ImportDir(filepath.Join(root, packages[i]), 0)
		if err != nil {
			return "", err
		}
		for _, name := range found.GoFiles {
			text, err := os.ReadFile(filepath.Join(found.Dir, name))
			if err != nil {
				return "", err
			}
			_, _ = fmt.Fprintf(hash, "%s/%s\x00%s\x00", packages[i], name, bytes.ReplaceAll(text, []byte("\r"), nil))
		}
		for _, imported := range found.Imports {
			own, isOwn := strings.CutPrefix(imported, module)
			if host, _, _ := strings.Cut(imported, "/"); !isOwn && strings.Contains(host, ".") && imported != tunnelLibrary {
				return "", fmt.Errorf("%s imports %s, but the agent may use only the standard library and %s", packages[i], imported, tunnelLibrary)
			}
			if isOwn && !slices.Contains(packages, own) {
				packages = append(packages, own)
			}
		}
	}
	return fmt.Sprintf("%x\n", hash.Sum(nil)), nil
}
