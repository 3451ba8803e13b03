package docker

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/pace"
)

// Container is a container's state.
type Container struct {
	ID, Name string
	ImageID  string
	Labels   map[string]string
	TTY      bool

	Status                         string // created, running, paused, restarting, removing, exited or dead
	Running                        bool
	ExitCode                       int
	Error                          string
	Created, StartedAt, FinishedAt time.Time
	Health                         string // empty without a health check; else starting, healthy or unhealthy
	HealthOutput                   string // of the last check
	Ports                          []Port
}

// Port is a published port.
type Port struct {
	Container, Host int
	HostIP          string
}

// Container describes the container with this ID. The stop in the middle of a Restart is never seen.
func (c *Client) Container(ctx context.Context, id string) (Container, error) {
	if lock, restarted := c.restarts.Load(id); restarted {
		lock.(*sync.RWMutex).RLock()
		defer lock.(*sync.RWMutex).RUnlock()
		return c.inspect(ctx, id)
	}
	found, err := c.inspect(ctx, id)
	if _, restarted := c.restarts.Load(id); restarted {
		return c.Container(ctx, id)
	}
	return found, err
}

func (c *Client) inspect(ctx context.Context, id string) (Container, error) {
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (Container, error) {
		result, err := api.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		return describe(result.Container), err
	})
}

func describe(in container.InspectResponse) Container {
	out := Container{ID: in.ID, Name: strings.TrimPrefix(in.Name, "/"), ImageID: in.Image, Created: parseTime(in.Created)}
	if in.Config != nil {
		out.Labels, out.TTY = in.Config.Labels, in.Config.Tty
	}
	if s := in.State; s != nil {
		out.Status, out.Running, out.ExitCode, out.Error = string(s.Status), s.Running, s.ExitCode, s.Error
		out.StartedAt, out.FinishedAt = parseTime(s.StartedAt), parseTime(s.FinishedAt)
		if s.OOMKilled && out.Error == "" {
			out.Error = "out of memory"
		}
		if s.Health != nil && s.Health.Status != container.NoHealthcheck {
			out.Health = string(s.Health.Status)
			if n := len(s.Health.Log); n > 0 {
				out.HealthOutput = strings.TrimSpace(s.Health.Log[n-1].Output)
			}
		}
	}
	if in.NetworkSettings != nil {
		for port, bindings := range in.NetworkSettings.Ports {
			for _, binding := range bindings {
				if host, err := strconv.Atoi(binding.HostPort); err == nil && binding.HostIP.IsValid() {
					out.Ports = append(out.Ports, Port{Container: int(port.Num()), Host: host, HostIP: binding.HostIP.String()})
				}
			}
		}
	}
	slices.SortFunc(out.Ports, func(a, b Port) int { return cmp.Or(a.Host-b.Host, strings.Compare(a.HostIP, b.HostIP)) })
	return out
}

// Containers describes the containers, stopped ones too, that have all these "key=value" labels, in name order.
func (c *Client) Containers(ctx context.Context, labels ...string) ([]Container, error) {
	list, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ContainerListResult, error) {
		return api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", labels...)})
	})
	if err != nil {
		return nil, err
	}
	var containers []Container
	for _, item := range list.Items {
		found, err := c.Container(ctx, item.ID)
		if IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		containers = append(containers, found)
	}
	slices.SortFunc(containers, func(a, b Container) int { return strings.Compare(a.Name, b.Name) })
	return containers, nil
}

// FollowContainers is WatchContainers that outlasts outages: it reports each
// failure to broken, and tries again until ctx ends.
// Broken also gets the IDs of the containers that the engine was seen to signal since they last started.
func (c *Client) FollowContainers(ctx context.Context, labels []string, changed func(context.Context) error, broken func(err error, signalled map[string]bool)) {
	for {
		signalled := map[string]bool{}
		err := c.watchContainers(ctx, labels, changed, signalled)
		if ctx.Err() != nil {
			return
		}
		broken(err, signalled)
		if !pace.Sleep(ctx, time.Second) {
			return
		}
	}
}

// WatchContainers calls changed once the watch is in place, and again whenever a
// container with all these labels changes state. It returns only with an error.
func (c *Client) WatchContainers(ctx context.Context, labels []string, changed func(context.Context) error) error {
	return c.watchContainers(ctx, labels, changed, map[string]bool{})
}

func (c *Client) watchContainers(ctx context.Context, labels []string, changed func(context.Context) error, signalled map[string]bool) error {
	return c.stream(ctx, func(ctx context.Context, api *client.Client) error {
		return c.readEvents(ctx, api, labels, changed, signalled)
	})
}

func (c *Client) readEvents(ctx context.Context, api *client.Client, labels []string, changed func(context.Context) error, signalled map[string]bool) error {
	filters := client.Filters{}.Add("type", string(events.ContainerEventType)).Add("label", labels...).
		Add("event", "create", "start", "restart", "kill", "die", "destroy", "pause", "unpause", "rename", "health_status")
	// The engine answers before it subscribes. Asking for the recent past closes that gap.
	stream := api.Events(ctx, client.EventsListOptions{Filters: filters, Since: "1s"})
	for {
		if err := changed(ctx); err != nil {
			return err
		}
		select {
		case event := <-stream.Messages:
			switch event.Action {
			case events.ActionKill:
				signalled[event.Actor.ID] = true
			case events.ActionStart, events.ActionDestroy:
				delete(signalled, event.Actor.ID)
			}
		case err := <-stream.Err:
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return c.unreachable(err)
		}
	}
}

// Exec runs argv in a container and returns its exit code. Stdin may be nil.
// Cancelling ctx closes the streams; the engine has no way to end the process.
func (c *Client) Exec(ctx context.Context, id string, argv []string, stdin io.Reader, stdout, stderr io.Writer) (code int, err error) {
	err = c.Watched(ctx, func(ctx context.Context) (err error) {
		code, err = c.exec(ctx, id, argv, stdin, stdout, stderr)
		return err
	})
	return code, err
}

func (c *Client) exec(ctx context.Context, id string, argv []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	created, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ExecCreateResult, error) {
		return api.ExecCreate(ctx, id, client.ExecCreateOptions{Cmd: argv, AttachStdin: stdin != nil, AttachStdout: true, AttachStderr: true})
	})
	if err != nil {
		return 0, err
	}
	stream, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ExecAttachResult, error) {
		return api.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if stdin != nil {
		go func() {
			_, _ = io.Copy(stream.Conn, stdin) // a process may end without reading its input
			_ = stream.CloseWrite()
		}()
	}
	if _, err := stdcopy.StdCopy(stdout, stderr, stream.Reader); err != nil {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		return 0, c.explain(err)
	}
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (int, error) {
		// The streams can close a moment before the engine records the exit.
		for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
			state, err := api.ExecInspect(ctx, created.ID, client.ExecInspectOptions{})
			if err != nil || !state.Running {
				return state.ExitCode, err
			}
			time.Sleep(wait)
		}
	})
}

// CopyTo unpacks a tar archive into a folder of a container, which needs no tar of its own.
func (c *Client) CopyTo(ctx context.Context, id, dir string, archive io.Reader) error {
	return c.stream(ctx, func(ctx context.Context, api *client.Client) error {
		_, err := api.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: dir, Content: archive})
		return c.explain(err)
	})
}

// Restart stops a container, killing it after grace, and starts it again.
func (c *Client) Restart(ctx context.Context, id string, grace time.Duration) error {
	lock, _ := c.restarts.LoadOrStore(id, new(sync.RWMutex))
	lock.(*sync.RWMutex).Lock()
	defer lock.(*sync.RWMutex).Unlock()
	return c.stream(ctx, func(ctx context.Context, api *client.Client) error {
		_, err := api.ContainerRestart(ctx, id, client.ContainerRestartOptions{Timeout: new(int(grace.Seconds()))})
		return c.explain(err)
	})
}

// Start starts a stopped container.
func (c *Client) Start(ctx context.Context, id string) error {
	_, err := ask(ctx, c, func(ctx context.Context, api *client.Client) (client.ContainerStartResult, error) {
		return api.ContainerStart(ctx, id, client.ContainerStartOptions{})
	})
	return err
}

// Remove stops a container as it asks to be stopped, and removes it. Its volumes stay.
func (c *Client) Remove(ctx context.Context, id string) error {
	return c.stream(ctx, func(ctx context.Context, api *client.Client) error {
		_, err := api.ContainerStop(ctx, id, client.ContainerStopOptions{})
		if err == nil {
			_, err = api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true})
		}
		if IsNotFound(err) {
			return nil
		}
		return c.explain(err)
	})
}
