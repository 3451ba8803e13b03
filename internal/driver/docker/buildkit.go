package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	control "github.com/moby/buildkit/api/services/control"
	"github.com/moby/buildkit/session"
	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/joust-dev/joust/internal/panics"
)

// buildWithBuildKit opens a session through which the engine fetches only the
// files that it lacks, and asks for secrets, SSH agents and logins.
func buildWithBuildKit(ctx context.Context, api *client.Client, o BuildOptions, request client.ImageBuildOptions, p *progress) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	services, err := sessionServices(o)
	if err != nil {
		return "", err
	}
	s, err := session.NewSession(ctx, strconv.FormatUint(xxhash.Sum64String(cmp.Or(o.CacheKey, o.ContextDir)), 16))
	if err != nil {
		return "", err
	}
	for _, service := range services {
		s.Allow(service)
	}
	go func() {
		defer panics.Report(cancel)
		err := s.Run(ctx, func(ctx context.Context, proto string, meta map[string][]string) (net.Conn, error) {
			return api.DialHijack(ctx, "/session", proto, meta)
		})
		if err != nil {
			cancel(brokenStream{fmt.Errorf("open a BuildKit session: %w", err)})
		}
	}()

	request.Version, request.SessionID = build.BuilderBuildKit, s.ID()
	request.RemoteContext, request.Dockerfile = "client-session", dockerfileName
	response, err := api.ImageBuild(ctx, nil, request)
	var id string
	if err == nil {
		err = readMessages(response.Body, func(message jsonstream.Message) {
			if message.ID == "moby.buildkit.trace" && message.Aux != nil {
				reportTrace(*message.Aux, p)
			} else {
				id = cmp.Or(builtID(message), id)
			}
		})
	}
	return id, cmp.Or(context.Cause(ctx), err)
}

func reportTrace(aux json.RawMessage, p *progress) {
	var data []byte
	var status control.StatusResponse
	if json.Unmarshal(aux, &data) != nil || status.UnmarshalVT(data) != nil {
		return // progress that we cannot read does not spoil the build
	}
	for _, v := range status.Vertexes {
		p.start(v.Digest, v.Name, asTime(v.Started))
	}
	for _, output := range status.Logs {
		p.output(output.Vertex, output.Msg)
	}
	for _, transfer := range status.Statuses {
		if transfer.Completed != nil && transfer.Current >= 1e6 {
			p.output(transfer.Vertex, fmt.Appendf(nil, "%s %.1f MB\n", transfer.ID, float64(transfer.Current)/1e6))
		}
	}
	for _, warning := range status.Warnings {
		p.printf("warning: %s\n", warning.Short)
	}
	for _, v := range status.Vertexes {
		if v.Completed != nil {
			p.finish(v.Digest, asTime(v.Completed), v.Cached, v.Error)
		}
	}
}

func asTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
