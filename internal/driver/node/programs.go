package node

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The names of a hub's bridge and of a node's interface, in namespaces.
const bridge, uplink = "nodes0", "eth0"

// programs are what boxes run, by where they come from.
var programs = []struct {
	source string
	names  []string
}{
	{"conda-forge's kubernetes-server, kubernetes-node, etcd and coredns",
		[]string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "etcd", "coredns"}},
	{"Debian's containerd, runc, iptables, iproute2 and mount",
		[]string{"containerd", "containerd-shim-runc-v2", "runc", "iptables", "iptables-save", "iptables-restore", "ip", "mount", "umount", "sh"}},
}

var networkPlugins = []string{"bridge", "host-local", "loopback", "portmap"}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// searchPath is env's PATH, and the folders of system programs that a user's PATH often lacks.
func searchPath(env []string) string { return getenv(env, "PATH") + ":/usr/sbin:/sbin" }

// lookPath returns "" for a program that is not installed.
func lookPath(env []string, name string) string {
	for _, dir := range filepath.SplitList(searchPath(env)) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// pluginDir returns the folder of the CNI plugins, or "".
func pluginDir(env []string) string {
	for _, dir := range append(filepath.SplitList(getenv(env, "CNI_PATH")), "/usr/lib/cni", "/opt/cni/bin", "/usr/libexec/cni") {
		if _, err := os.Stat(filepath.Join(dir, networkPlugins[0])); err == nil {
			return dir
		}
	}
	return ""
}

// Check returns the version of Kubernetes that nodes would run, such as 1.34.3, or a *Refusal if the cluster
// cannot be made here. version is a minor one, a full one or empty; only the minor must agree.
func Check(ctx context.Context, cluster Cluster, version string) (installed string, err error) {
	switch {
	case cluster.Driver == DriverDocker:
		err = checkEngine(ctx, newEngine(cluster.Env))
	case runtime.GOOS != "linux":
		err = refuse("NeedsDocker", "the namespace driver needs Linux: start a Docker engine and use driver='docker'")
	case !mayMakeNamespaces():
		err = refuse("NeedsRoot", "the namespace driver needs root, with CAP_SYS_ADMIN and CAP_NET_ADMIN: run joust with sudo, or use driver='docker'")
	}
	if err != nil {
		return "", err
	}
	if cluster.Driver == DriverDocker && cluster.Image != "" {
		if installed, err = CheckImage(ctx, cluster.Env, cluster.Image); err == nil && version != "" && minor(version) != minor(installed) {
			err = refuse("VersionUnavailable", "Kubernetes %s is asked for and the image %s has %s: name another node_image, or ask for version %s",
				version, cluster.Image, installed, minor(installed))
		}
		return installed, err
	}
	if err := checkPrograms(cluster.Env); err != nil {
		return "", err
	}
	if installed, err = installedVersion(ctx, cluster.Env, cluster.Dir); err == nil && version != "" && minor(version) != minor(installed) {
		err = refuse("VersionUnavailable", "Kubernetes %s is asked for and %s is installed: put conda-forge's kubernetes-server=%[3]s "+
			"and kubernetes-node=%[3]s on PATH, or ask for version %s", version, installed, minor(version), minor(installed))
	}
	return installed, err
}

// checkPrograms refuses a machine that lacks something of which nodes are made.
func checkPrograms(env []string) error {
	if runtime.GOOS != "linux" {
		return refuse("MissingBinary", "nodes are made from Linux programs, and this machine runs %s: "+
			"run `joust cluster image` on Linux, bring that image to this engine, and name it as node_image", runtime.GOOS)
	}
	var lacks []string
	for _, group := range programs {
		if missing := slices.DeleteFunc(slices.Clone(group.names), func(name string) bool { return lookPath(env, name) != "" }); len(missing) > 0 {
			lacks = append(lacks, strings.Join(missing, ", ")+" (install "+group.source+")")
		}
	}
	if pluginDir(env) == "" {
		lacks = append(lacks, "the CNI plugins (install Debian's containernetworking-plugins, or set CNI_PATH)")
	}
	if len(lacks) > 0 {
		return refuse("MissingBinary", "nodes need programs that are not on PATH: %s", strings.Join(lacks, "; "))
	}
	return nil
}

func minor(version string) string {
	parts := strings.SplitN(strings.TrimPrefix(version, "v"), ".", 3)
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// lastLines returns the end of a log.
func lastLines(log []byte) string {
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(len(lines)-8, 0):], "\n")
}
