package node

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/joust-dev/joust/internal/privatefile"
)

// versionFile, in a cluster's folder, saves a new daemon the start of a kubelet.
const versionFile = "version.json"

// knownVersion is what one kubelet has said.
type knownVersion struct {
	Format  int    `json:"format"`
	Kubelet string `json:"kubelet"`
	Version string `json:"version"`
}

// versions maps the stamp of each kubelet that this process has asked to its version.
var versions sync.Map

// stamp changes whenever a file is replaced.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	target, _ := filepath.EvalSymlinks(path)
	return fmt.Sprintln(target, info.Size(), info.ModTime().UnixNano())
}

// installedVersion asks the kubelet on PATH, once. The answer is kept in dir, if that exists.
func installedVersion(ctx context.Context, env []string, dir string) (string, error) {
	kubelet, path := lookPath(env, "kubelet"), filepath.Join(dir, versionFile)
	now := knownVersion{Format: 1, Kubelet: stamp(kubelet)}
	_, noFolder := os.Stat(dir)
	var kept knownVersion
	if data, err := os.ReadFile(path); noFolder == nil && err == nil && json.Unmarshal(data, &kept) == nil && kept.Format == now.Format && kept.Kubelet == now.Kubelet {
		return kept.Version, nil
	}
	if known, ok := versions.Load(now.Kubelet); ok {
		now.Version = known.(string)
	} else {
		out, err := exec.CommandContext(ctx, kubelet, "--version").Output()
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		} else if err != nil {
			return "", refuse("MissingBinary", "%s does not run (%v): install it again", kubelet, err)
		}
		now.Version = strings.TrimPrefix(strings.TrimSpace(string(out)), "Kubernetes v")
		versions.Store(now.Kubelet, now.Version)
	}
	if data, err := json.Marshal(now); noFolder == nil && err == nil {
		_ = privatefile.Write(path, data) // without it the next start is only slower
	}
	return now.Version, nil
}
