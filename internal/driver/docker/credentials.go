package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/registry"

	"github.com/joust-dev/joust/internal/usererr"
)

// hubServer is the name under which `docker login` files Docker Hub.
const hubServer = "https://index.docker.io/v1/"

type storedAuth struct {
	Auth          string `json:"auth"` // base64 of "user:password"
	Username      string `json:"username"`
	Password      string `json:"password"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// serverName makes the many spellings of one registry equal.
func serverName(address string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"), "/")
	if host == "docker.io" || host == "index.docker.io" || host == "registry-1.docker.io" {
		return hubServer
	}
	return host
}

// credentials finds the user's login to a registry. It reads afresh each time, because tokens rotate.
func (e Environment) credentials(ctx context.Context, host string) (registry.AuthConfig, error) {
	server := serverName(host)
	auth := registry.AuthConfig{ServerAddress: server}
	config, err := e.loadConfig()
	if err != nil {
		return auth, err
	}
	helper, named := config.CredHelpers[server]
	if !named {
		helper = config.CredsStore
	}
	if helper != "" {
		return askHelper(ctx, "docker-credential-"+helper, server)
	}
	for address, stored := range config.Auths {
		if serverName(address) != server {
			continue
		}
		pair, err := base64.StdEncoding.DecodeString(stored.Auth)
		if err != nil {
			return auth, &usererr.Error{What: "the stored login to " + host + " is damaged", Next: "Run `docker login " + host + "`."}
		}
		user, password, _ := strings.Cut(string(pair), ":")
		auth.Username, auth.Password = cmp.Or(user, stored.Username), cmp.Or(password, stored.Password)
		auth.IdentityToken, auth.RegistryToken = stored.IdentityToken, stored.RegistryToken
		if address == server {
			break
		}
	}
	return auth, nil
}

func askHelper(ctx context.Context, program, server string) (registry.AuthConfig, error) {
	auth := registry.AuthConfig{ServerAddress: server}
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(server), 5*time.Second // a child of the helper may keep its pipes
	out, err := cmd.Output()
	var found struct{ Username, Secret string }
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		err = json.Unmarshal(out, &found)
	case bytes.Contains(out, []byte("credentials not found")):
		return auth, nil
	case len(out) > 0:
		err = fmt.Errorf("%s (%w)", bytes.TrimSpace(out), err)
	}
	if err != nil {
		return auth, &usererr.Error{
			What: fmt.Sprintf("%s gave no login to %s", program, server), Cause: err,
			Next: "Log in again, or mend credsStore and credHelpers in Docker's config.json.",
		}
	}
	if found.Username == "<token>" {
		auth.IdentityToken = found.Secret
	} else {
		auth.Username, auth.Password = found.Username, found.Secret
	}
	return auth, nil
}

func (e Environment) encodedCredentials(ctx context.Context, host string) (string, error) {
	auth, err := e.credentials(ctx, host)
	if err != nil {
		return "", err
	}
	return authconfig.Encode(auth)
}
