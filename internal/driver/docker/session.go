package docker

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth"
	"github.com/moby/buildkit/session/filesync"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/buildkit/session/sshforward/sshprovider"
	"google.golang.org/grpc"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/usererr"
)

func sessionServices(o BuildOptions) ([]session.Attachable, error) {
	secrets := map[string][]byte{}
	for _, spec := range o.Secrets {
		source, err := o.env.parseSecret(spec, o.Dir)
		if err != nil {
			return nil, &usererr.Error{What: fmt.Sprintf("invalid build secret %q", spec), Cause: err, Next: "Write id=NAME,src=FILE or id=NAME,env=VARIABLE."}
		}
		if source.Env != "" {
			secrets[source.ID] = []byte(o.env.get(source.Env))
		} else if secrets[source.ID], err = os.ReadFile(source.FilePath); err != nil {
			return nil, &usererr.Error{What: "cannot read the build secret " + source.ID, Cause: err, Next: "Check the secret argument of docker_build."}
		}
	}
	var agents []sshprovider.AgentConfig
	for _, spec := range o.SSH {
		agents = append(agents, o.env.parseSSH(spec, o.Dir))
	}
	ssh, err := sshprovider.NewSSHAgentProvider(agents)
	if err != nil {
		return nil, &usererr.Error{What: "cannot offer SSH to the build", Cause: err, Next: "Start ssh-agent and set SSH_AUTH_SOCK, or name a key: ssh='default=PATH'."}
	}
	files := filesync.NewFSSyncProvider(filesync.StaticDirSource{
		"context":    contextFS{dir: o.ContextDir, files: o.Files},
		"dockerfile": dockerfileFS(o.Dockerfile),
	})
	return []session.Attachable{files, secretsprovider.FromMap(secrets), ssh, loginService{env: o.env}}, nil
}

func (e Environment) parseSecret(spec, dir string) (secretsprovider.Source, error) {
	var source secretsprovider.Source
	fields, err := csv.NewReader(strings.NewReader(spec)).Read()
	if err != nil {
		return source, err
	}
	var kind string
	for _, field := range fields {
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "id":
			source.ID = value
		case "src", "source":
			source.FilePath = value
		case "env":
			source.Env = value
		case "type":
			kind = value
		default:
			return source, fmt.Errorf("unknown key %q", key)
		}
	}
	_, inEnvironment := e(source.ID)
	switch {
	case source.ID == "":
		return source, errors.New("no id")
	case kind != "" && kind != "env" && kind != "file":
		return source, fmt.Errorf("unknown type %q", kind)
	case kind == "env" || source.Env != "" || kind == "" && source.FilePath == "" && inEnvironment:
		source.Env, source.FilePath = cmp.Or(source.Env, source.FilePath, source.ID), ""
	default:
		source.FilePath = resolvePath(dir, cmp.Or(source.FilePath, source.ID))
	}
	return source, nil
}

func (e Environment) parseSSH(spec, dir string) sshprovider.AgentConfig {
	id, paths, _ := strings.Cut(spec, "=")
	config := sshprovider.AgentConfig{ID: id}
	for _, path := range strings.FieldsFunc(paths, func(r rune) bool { return r == ',' }) {
		config.Paths = append(config.Paths, resolvePath(dir, path))
	}
	if len(config.Paths) == 0 {
		config.Paths = []string{e.get("SSH_AUTH_SOCK")}
	}
	return config
}

func resolvePath(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return hostpath.Resolve(dir, path)
}

// loginService hands the engine the user's logins. The engine fetches tokens itself when the other calls are unimplemented.
type loginService struct {
	auth.UnimplementedAuthServer
	env Environment
}

func (s loginService) Register(server *grpc.Server) { auth.RegisterAuthServer(server, s) }

func (s loginService) Credentials(ctx context.Context, request *auth.CredentialsRequest) (*auth.CredentialsResponse, error) {
	login, err := s.env.credentials(ctx, request.Host)
	if err != nil {
		return nil, err
	}
	if login.IdentityToken != "" {
		return &auth.CredentialsResponse{Secret: login.IdentityToken}, nil
	}
	return &auth.CredentialsResponse{Username: login.Username, Secret: login.Password}, nil
}
