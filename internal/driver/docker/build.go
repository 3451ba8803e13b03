package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/usererr"
)

// Labels on each image that we build. Only images with LabelPrunable are ever pruned.
const (
	LabelBuilt    = "dev.tilt.built"
	LabelPrunable = "dev.tilt.gc"
)

// BuildOptions mirrors the flags of `docker build`.
type BuildOptions struct {
	Dockerfile string // its text
	ContextDir string
	// CacheKey names the engine's copy of the context, which it keeps between builds. The default is ContextDir.
	CacheKey   string
	Files      buildcontext.Files // the scan of ContextDir
	BaseImages []imageref.Ref     // the classic builder needs their logins in advance

	Args       []string // "NAME=value", or "NAME" for the value in our environment
	Target     string
	Platform   string
	Network    string
	Pull       bool
	CacheFrom  []string
	ExtraHosts []string
	Secrets    []string // as for --secret
	SSH        []string // as for --ssh
	Dir        string   // where the relative paths of Secrets and SSH start

	Log io.Writer
	// OnStages, if set, gets all the steps so far whenever one starts or ends.
	OnStages func([]Stage)

	env Environment
}

// Build builds an image and returns its ID. It gives the image no name.
func (c *Client) Build(ctx context.Context, o BuildOptions) (id string, err error) {
	err = c.stream(ctx, func(ctx context.Context, api *client.Client) (err error) {
		id, err = c.build(ctx, api, o)
		return err
	})
	return id, err
}

func (c *Client) build(ctx context.Context, api *client.Client, o BuildOptions) (string, error) {
	engine, err := c.Engine(ctx)
	if err != nil {
		return "", err
	}
	o.env = c.env
	request, err := o.request()
	if err != nil {
		return "", err
	}
	build := buildClassic
	if engine.BuildKit {
		build = buildWithBuildKit
	}
	var id string
	var steps *progress
	for range 3 {
		steps = &progress{log: o.Log, onStages: o.OnStages}
		id, err = build(ctx, api, o, request, steps)
		steps.flush()
		if err == nil || ctx.Err() != nil || !strandedByAnother(err) {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err == nil && id == "":
		return "", errors.New("the Docker engine ended the build without naming an image")
	case err == nil:
		return id, nil
	}
	if down := c.Ping(ctx); down != nil {
		return "", down
	}
	if errors.As(err, new(brokenStream)) || client.IsErrConnectionFailed(err) {
		return "", c.unreachable(err)
	}
	return "", steps.explain(err)
}

// strandedByAnother reports whether BuildKit gave up a step that it was sharing with a build that has been cancelled.
func strandedByAnother(err error) bool {
	return strings.HasSuffix(err.Error(), "context canceled") || strings.Contains(err.Error(), "no active session")
}

func (o BuildOptions) request() (client.ImageBuildOptions, error) {
	request := client.ImageBuildOptions{
		Remove: true, ForceRemove: true,
		Target: o.Target, NetworkMode: o.Network, PullParent: o.Pull, CacheFrom: o.CacheFrom,
		Labels:    map[string]string{LabelBuilt: "true", LabelPrunable: "true"},
		BuildArgs: map[string]*string{},
	}
	for _, arg := range o.env.ResolveArgs(o.Args) {
		name, value, _ := strings.Cut(arg, "=")
		request.BuildArgs[name] = &value
	}
	for _, host := range o.ExtraHosts {
		request.ExtraHosts = append(request.ExtraHosts, strings.Replace(host, "=", ":", 1))
	}
	if o.Platform != "" {
		parts := append(strings.Split(o.Platform, "/"), "", "")
		if len(parts) > 5 || strings.Contains(o.Platform, ",") {
			return request, &usererr.Error{What: fmt.Sprintf("cannot build for the platform %q", o.Platform), Next: "Name one platform, such as linux/arm64."}
		}
		request.Platforms = []ocispec.Platform{{OS: parts[0], Architecture: parts[1], Variant: parts[2]}}
	}
	return request, nil
}

// ResolveArgs gives each bare name its value from the environment, and drops it if there is none.
func (e Environment) ResolveArgs(args []string) []string {
	var resolved []string
	for _, arg := range args {
		if strings.Contains(arg, "=") {
			resolved = append(resolved, arg)
		} else if value, ok := e(arg); ok {
			resolved = append(resolved, arg+"="+value)
		}
	}
	return resolved
}

// brokenStream is an answer of the engine that stopped midway.
type brokenStream struct{ error }

// readMessages passes on the engine's messages until one is an error, and closes body.
func readMessages(body io.ReadCloser, handle func(jsonstream.Message)) error {
	defer func() { _ = body.Close() }()
	decoder := json.NewDecoder(body)
	for {
		var message struct {
			jsonstream.Message
			Text string `json:"error"` // all that Podman sends
		}
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return brokenStream{err}
		}
		if message.Error != nil {
			message.Text = cmp.Or(message.Error.Message, message.Text)
		}
		if message.Text != "" {
			return errors.New(message.Text)
		}
		handle(message.Message)
	}
}

// builtID reads the image ID that a message may carry.
func builtID(message jsonstream.Message) string {
	var result struct{ ID string }
	if message.Aux == nil || json.Unmarshal(*message.Aux, &result) != nil {
		return ""
	}
	return result.ID
}
