// Package compose reads Compose projects with compose-go, and runs the user's Compose program on them.
package compose

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/usererr"
)

// Project says where a project's configuration is.
type Project struct {
	Name        string
	ConfigPaths []string
	ProjectPath string
	// YAML holds documents that are merged after ConfigPaths.
	YAML     string
	EnvFile  string
	Profiles []string
	// Wait is for callers: it asks them to await each service's health.
	Wait bool
}

// With returns the project with one more document.
func (p Project) With(document string) Project {
	if p.YAML != "" {
		p.YAML = strings.TrimRight(p.YAML, "\n") + "\n---\n"
	}
	p.YAML += strings.TrimPrefix(document, "---\n")
	return p
}

// WithImage returns the project with a service's image replaced by one that is in the engine.
func (p Project) WithImage(service, image string) Project {
	// Strings and maps of them always encode.
	document, _ := json.Marshal(map[string]map[string]map[string]string{"services": {service: {"image": image, "pull_policy": "never"}}})
	return p.With(string(document))
}

// Labels select the containers of a service, without those of `compose run`.
func Labels(project, service string) []string {
	const prefix = "com.docker.compose."
	return []string{prefix + "project=" + project, prefix + "service=" + service, prefix + "oneoff=False"}
}

// Client runs Compose. It is safe for concurrent use.
type Client struct {
	runner *process.Runner
	// projects holds a *semaphore.Weighted for each project's name.
	projects sync.Map
}

// New returns a Client. It looks for the program at each use.
func New(runner *process.Runner) *Client { return &Client{runner: runner} }

// Call is one run of Compose on a project.
type Call struct {
	Project Project
	// Env holds NAME=VALUE pairs, such as the engine's address.
	Env []string
	Log io.Writer
}

// Build builds a service's image from its build section.
func (c *Client) Build(ctx context.Context, call Call, service string) error {
	return c.run(ctx, call, "build", "--", service)
}

// Pull fetches a service's image.
func (c *Client) Pull(ctx context.Context, call Call, service string) error {
	return c.run(ctx, call, "pull", "--", service)
}

// UpOptions are the choices of Up.
type UpOptions struct {
	// Recreate replaces containers that are up to date.
	Recreate bool
	// MayBuild lets Compose build an image that is missing.
	MayBuild bool
	// Alone is for a service whose networks may not exist yet. Two runs at once would both make them.
	Alone bool
}

// Up starts one service, replacing its containers if their configuration or image has changed.
func (c *Client) Up(ctx context.Context, call Call, service string, o UpOptions) error {
	stored, _ := c.projects.LoadOrStore(call.Project.Name, semaphore.NewWeighted(math.MaxInt32))
	turns, weight := stored.(*semaphore.Weighted), int64(1)
	if o.Alone {
		weight = math.MaxInt32
	}
	if err := turns.Acquire(ctx, weight); err != nil {
		return err
	}
	defer turns.Release(weight)

	args := []string{"up", "--no-deps", "--remove-orphans", "--detach"}
	if !o.MayBuild {
		args = append(args, "--no-build")
	}
	if o.Recreate {
		args = append(args, "--force-recreate")
	}
	return c.run(ctx, call, append(args, "--", service)...)
}

// Down removes the project's containers and networks.
func (c *Client) Down(ctx context.Context, call Call, volumes bool) error {
	args := []string{"down", "--remove-orphans"}
	if volumes {
		args = append(args, "--volumes")
	}
	return c.run(ctx, call, args...)
}

func (c *Client) run(ctx context.Context, call Call, args ...string) error {
	program, err := c.Program()
	if err != nil {
		return err
	}
	output := &tail{log: call.Log}
	command := process.Command{
		Args: slices.Concat(program, call.Project.flags(), args), Dir: call.Project.ProjectPath, Env: call.Env,
		Stdout: output, Stderr: output, Grace: 2 * time.Second,
	}
	if call.Project.YAML != "" {
		command.Stdin = strings.NewReader(call.Project.YAML)
	}
	if err := c.runner.Run(ctx, command); err != nil {
		return fmt.Errorf("compose %s failed: %w%s", args[0], err, output.lastLines())
	}
	return nil
}

func (p Project) flags() []string {
	var flags []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				flags = append(flags, flag, value)
			}
		}
	}
	add("--project-name", p.Name)
	add("--project-directory", p.ProjectPath)
	add("--env-file", p.EnvFile)
	add("--profile", p.Profiles...)
	add("--file", p.ConfigPaths...)
	if p.YAML != "" {
		add("--file", "-")
	}
	return flags
}

// Program is the command that runs Compose.
func (c *Client) Program() ([]string, error) {
	for _, name := range []string{"JOUST_DOCKER_COMPOSE_CMD", "TILT_DOCKER_COMPOSE_CMD"} {
		if chosen, _ := c.runner.LookupEnv(name); chosen != "" {
			if _, err := c.runner.LookPath(chosen); err == nil {
				return []string{chosen}, nil
			}
			return strings.Fields(chosen), nil
		}
	}
	// Running the plug-in itself spares each call the docker command's search through all its plug-ins.
	for _, dir := range []string{
		filepath.Join(docker.Environment(c.runner.LookupEnv).ConfigDir(), "cli-plugins"),
		"/usr/local/lib/docker/cli-plugins", "/usr/local/libexec/docker/cli-plugins",
		"/usr/lib/docker/cli-plugins", "/usr/libexec/docker/cli-plugins",
	} {
		if info, err := os.Stat(filepath.Join(dir, "docker-compose")); err == nil && !info.IsDir() {
			return []string{filepath.Join(dir, "docker-compose")}, nil
		}
	}
	if _, err := c.runner.LookPath("docker-compose"); err == nil {
		return []string{"docker-compose"}, nil
	}
	if _, err := c.runner.LookPath("docker"); err == nil {
		return []string{"docker", "compose"}, nil
	}
	return nil, &usererr.Error{What: "cannot find Docker Compose", Next: "Install it, or name its program in JOUST_DOCKER_COMPOSE_CMD."}
}

// tail passes output on and keeps its end.
type tail struct {
	log io.Writer
	end []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 2 << 10
	t.end = append(t.end, p...)
	t.end = t.end[max(0, len(t.end)-keep):]
	return t.log.Write(p)
}

func (t *tail) lastLines() string {
	const keep = 8
	lines := strings.FieldsFunc(string(t.end), func(r rune) bool { return r == '\n' })
	return strings.Join(append([]string{""}, lines[max(0, len(lines)-keep):]...), "\n")
}
