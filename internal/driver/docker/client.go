// Package docker drives a Docker engine: builds, pushes, containers and their logs.
//
// A Client connects on first use, so a project without images never needs Docker.
// An engine or registry that does not answer gives an error for which IsOutage is true.
package docker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/usererr"
)

// answerTimeout bounds a request that a healthy engine answers at once.
const answerTimeout = 30 * time.Second

// Client talks to one engine. It is safe for concurrent use.
type Client struct {
	env  Environment
	host string // empty for the user's own choice

	mu     sync.Mutex
	api    *client.Client
	where  endpoint
	engine *Engine // what api reaches, once asked
	others map[string]*Client

	vigil vigil
	// restarts holds a *sync.RWMutex for each container that we have restarted. Restart holds it for writing.
	restarts sync.Map
}

// Environment looks up a variable, as os.LookupEnv does. A Tiltfile can change the answers.
type Environment func(name string) (string, bool)

func (e Environment) get(name string) string {
	value, _ := e(name)
	return value
}

// New returns a client for the engine that the docker command would use in env.
func New(env Environment) *Client { return &Client{env: env} }

// At returns the client for the engine at host, or c if host is empty.
func (c *Client) At(host string) *Client {
	if host == "" {
		return c
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.others == nil {
		c.others = map[string]*Client{}
	}
	if c.others[host] == nil {
		c.others[host] = &Client{env: c.env, host: host}
	}
	return c.others[host]
}

// Env is what a child process needs, beyond our own environment, to reach the same engine.
func (c *Client) Env() []string {
	if c.host == "" {
		return nil
	}
	return []string{"DOCKER_HOST=" + c.host}
}

// connect follows a change of Docker context, so that we and our child processes agree on the engine.
func (c *Client) connect() (*client.Client, error) {
	where, err := c.env.findEndpoint(c.host)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil && where == c.where {
		return c.api, nil
	}
	api, err := where.newClient()
	if err != nil {
		return nil, &usererr.Error{What: "cannot use the Docker engine at " + where.host, Cause: err, Next: "Check DOCKER_HOST and `docker context ls`."}
	}
	if c.api != nil {
		_ = c.api.Close() // only idle connections
	}
	c.api, c.where, c.engine = api, where, nil
	return api, nil
}

// ask runs one short request.
func ask[T any](ctx context.Context, c *Client, request func(context.Context, *client.Client) (T, error)) (T, error) {
	return askWithin(ctx, c, answerTimeout, request)
}

func askWithin[T any](ctx context.Context, c *Client, limit time.Duration, request func(context.Context, *client.Client) (T, error)) (T, error) {
	api, err := c.connect()
	if err != nil {
		var zero T
		return zero, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := request(limited, api)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return result, c.unreachable(fmt.Errorf("no answer in %s", limit))
	}
	return result, c.explain(err)
}

// Engine describes the engine.
type Engine struct {
	Host       string
	Version    string
	APIVersion string
	OS, Arch   string
	// BuildKit says which builder Build will use.
	BuildKit bool
}

// Engine says what the engine is. It asks once, because the engine runs several programs to answer.
func (c *Client) Engine(ctx context.Context) (Engine, error) {
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (Engine, error) {
		c.mu.Lock()
		known := c.engine
		c.mu.Unlock()
		if known != nil {
			return *known, nil
		}
		v, err := api.ServerVersion(ctx, client.ServerVersionOptions{})
		if err != nil {
			return Engine{}, err
		}
		podman := slices.ContainsFunc(v.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" })
		refused := slices.Contains([]string{"0", "false", "FALSE", "False"}, c.env.get("DOCKER_BUILDKIT"))
		engine := Engine{
			Version: v.Version, APIVersion: v.APIVersion, OS: v.Os, Arch: v.Arch,
			BuildKit: v.Os == "linux" && !podman && !refused,
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		engine.Host, c.engine = c.where.host, &engine
		return engine, nil
	})
}

// MachineName is the host name of the engine's machine, such as "docker-desktop".
func (c *Client) MachineName(ctx context.Context) (string, error) {
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (string, error) {
		result, err := api.Info(ctx, client.InfoOptions{})
		return result.Info.Name, err
	})
}
