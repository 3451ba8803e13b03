package node

import (
	"context"
	"net/netip"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/driver/docker"
)

func newEngine(env []string) *docker.Client {
	return docker.New(func(name string) (string, bool) {
		value := getenv(env, name)
		return value, value != ""
	})
}

// EngineAnswers reports whether a Docker engine on this machine answers.
func EngineAnswers(ctx context.Context, env []string) bool {
	return checkEngine(ctx, newEngine(env)) == nil
}

func checkEngine(ctx context.Context, engine *docker.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return engine.Do(func(api *client.Client) error {
		if !isLocal(api.DaemonHost()) {
			return refuse("NeedsDocker", "the docker driver reaches its cluster on this machine's loopback, and the engine is elsewhere: point DOCKER_HOST at a local one")
		}
		if _, err := api.Ping(ctx, client.PingOptions{}); err != nil {
			return refuse("NeedsDocker", "the docker driver needs an engine, and none answers at %s: start one, or use driver='namespace' as root on Linux", api.DaemonHost())
		}
		return nil
	})
}

func isLocal(engineHost string) bool {
	host, err := url.Parse(engineHost)
	if err != nil || host.Scheme != "tcp" {
		return engineHost != docker.HostOverSSH
	}
	address, _ := netip.ParseAddr(host.Hostname())
	return address.IsLoopback() || host.Hostname() == "localhost"
}

func engineInfo(ctx context.Context, engine *docker.Client) (system.Info, error) {
	return docker.Ask(ctx, engine, func(ctx context.Context, api *client.Client) (system.Info, error) {
		result, err := api.Info(ctx, client.InfoOptions{})
		return result.Info, err
	})
}

// needsDoor is true where a container can share this machine's network and tell its users apart.
func (d *containers) needsDoor(ctx context.Context) (bool, error) {
	if runtime.GOOS != "linux" {
		return false, nil
	}
	info, err := engineInfo(ctx, d.engine)
	apart := slices.ContainsFunc(info.SecurityOptions, func(option string) bool { return option == "name=rootless" || option == "name=userns" })
	return !apart && !strings.Contains(info.OperatingSystem, "Desktop"), err
}
