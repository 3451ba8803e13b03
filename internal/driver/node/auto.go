package node

import (
	"context"
	"os"
	"strconv"
	"strings"
)

// AutoDriver chooses the driver of a new cluster. Namespaces start sooner and need no image, so they come
// first where this process may make them, unless the cluster names an image.
func AutoDriver(ctx context.Context, env []string, namesImage bool) string {
	if (namesImage || !mayMakeNamespaces()) && EngineAnswers(ctx, env) {
		return DriverDocker
	}
	return DriverNamespace
}

// mayMakeNamespaces is false for root in an ordinary container too.
func mayMakeNamespaces() bool {
	const needed = 1<<12 | 1<<21 // CAP_NET_ADMIN and CAP_SYS_ADMIN
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "CapEff:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	has, _ := strconv.ParseUint(mask, 16, 64)
	return os.Geteuid() == 0 && has&needed == needed
}
