package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/usererr"
)

// Push sends a tagged image to its registry.
func (c *Client) Push(ctx context.Context, ref imageref.Ref, log io.Writer) error {
	login, err := c.env.encodedCredentials(ctx, ref.Host())
	if err != nil {
		return err
	}
	return c.stream(ctx, func(ctx context.Context, api *client.Client) error { return c.push(ctx, api, ref, login, log) })
}

func (c *Client) push(ctx context.Context, api *client.Client, ref imageref.Ref, login string, log io.Writer) error {
	pushing, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	response, err := api.ImagePush(pushing, ref.String(), client.ImagePushOptions{RegistryAuth: login})
	if err == nil {
		var asked time.Time
		err = readMessages(response, func(message jsonstream.Message) {
			if message.Status == "Pushed" || strings.HasPrefix(message.Status, "Retrying in 1 ") {
				_, _ = fmt.Fprintf(log, "    layer %s: %s\n", message.ID, strings.ToLower(message.Status))
			}
			// The engine would go on for a minute, in ever longer pauses, without saying why.
			if strings.HasPrefix(message.Status, "Retrying in ") && time.Since(asked) > 3*time.Second {
				if down := c.askRegistry(pushing, ref); down != nil && unanswered(down.Error()) {
					giveUp(down)
				}
				asked = time.Now()
			}
		})
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case pushing.Err() != nil:
		return explainPush(ref, context.Cause(pushing))
	case err == nil:
		return nil
	case errors.As(err, new(brokenStream)) || client.IsErrConnectionFailed(err):
		return c.unreachable(err)
	}
	return explainPush(ref, err)
}

func explainPush(ref imageref.Ref, err error) error {
	failure := &usererr.Error{What: "cannot push " + ref.String(), Cause: err}
	switch text := strings.ToLower(err.Error()); {
	case ref.Host() == "docker.io":
		failure.Next = "The name has no registry, so it went to Docker Hub. Give the cluster a local registry, call default_registry(), or run `docker login`."
	case containsAny(text, "denied", "unauthorized", "authentication", "credentials", "forbidden"):
		failure.Next = fmt.Sprintf("Run `docker login %s` as a user who may push there, or change default_registry().", ref.Host())
	case containsAny(text, "http response to https", "x509"):
		failure.Next = fmt.Sprintf("Add %s to the engine's insecure-registries, or give the engine its certificate.", ref.Host())
	default:
		failure.Next = fmt.Sprintf("Check that the registry %s is running and accepts pushes.", ref.Host())
	}
	if unanswered(err.Error()) {
		return outage{failure, ref}
	}
	return failure
}

// InRegistry reports whether the registry is known to serve ref.
func (c *Client) InRegistry(ctx context.Context, ref imageref.Ref) bool {
	return inLocalRegistry(ctx, ref) || c.askRegistry(ctx, ref) == nil
}

// inLocalRegistry is a short cut for a plain registry on this machine: one request, where the engine also tries TLS and fetches the image's configuration.
func inLocalRegistry(ctx context.Context, ref imageref.Ref) bool {
	if host, _, _ := strings.Cut(ref.Host(), ":"); host != "localhost" && host != "127.0.0.1" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	address := fmt.Sprintf("http://%s/v2/%s/manifests/%s", ref.Host(), ref.Path(), cmp.Or(ref.Digest, ref.Tag))
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return false
	}
	request.Close = true
	request.Header["Accept"] = []string{"application/vnd.docker.distribution.manifest.v2+json", ocispec.MediaTypeImageManifest, ocispec.MediaTypeImageIndex}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK && response.Header.Get("Docker-Content-Digest") != ""
}

// RegistryAnswers reports whether the registry of ref answers at all, if only to refuse.
func (c *Client) RegistryAnswers(ctx context.Context, ref imageref.Ref) bool {
	err := c.askRegistry(ctx, ref)
	return err == nil || !IsOutage(err) && !unanswered(err.Error())
}

// askRegistry has the engine look ref up, with its own settings and network.
func (c *Client) askRegistry(ctx context.Context, ref imageref.Ref) error {
	_, err := c.Resolve(ctx, ref)
	return err
}

// Resolve returns what the registry serves under ref now.
func (c *Client) Resolve(ctx context.Context, ref imageref.Ref) (client.DistributionInspectResult, error) {
	login, err := c.env.encodedCredentials(ctx, ref.Host())
	if err != nil {
		return client.DistributionInspectResult{}, err
	}
	return ask(ctx, c, func(ctx context.Context, api *client.Client) (client.DistributionInspectResult, error) {
		return api.DistributionInspect(ctx, ref.String(), client.DistributionInspectOptions{EncodedRegistryAuth: login})
	})
}
