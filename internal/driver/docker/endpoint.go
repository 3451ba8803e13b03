package docker

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-connections/tlsconfig"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/usererr"
)

// cliConfig is the part of the docker command's config.json that concerns us.
type cliConfig struct {
	CurrentContext string                `json:"currentContext"`
	Auths          map[string]storedAuth `json:"auths"`
	CredsStore     string                `json:"credsStore"`
	CredHelpers    map[string]string     `json:"credHelpers"`
}

// ConfigDir is the folder of the docker command's settings and plug-ins.
func (e Environment) ConfigDir() string {
	home, _ := os.UserHomeDir() // without a home there is no file to find
	return cmp.Or(e.get("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
}

func (e Environment) loadConfig() (cliConfig, error) {
	var config cliConfig
	path := filepath.Join(e.ConfigDir(), "config.json")
	data, err := os.ReadFile(path)
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, &usererr.Error{What: "cannot read " + path, Cause: err, Next: "Mend or remove the file."}
	}
	return config, nil
}

// endpoint is an engine's address and how to trust it.
type endpoint struct {
	host       string
	certDir    string // holds ca.pem, cert.pem and key.pem; empty for no TLS
	skipVerify bool
}

// findEndpoint follows the docker command: DOCKER_HOST, then DOCKER_CONTEXT, then the current context.
func (e Environment) findEndpoint(host string) (endpoint, error) {
	if host = cmp.Or(host, e.get("DOCKER_HOST")); host != "" {
		where := endpoint{host: host}
		if strings.HasPrefix(host, "tcp://") {
			where.certDir, where.skipVerify = e.get("DOCKER_CERT_PATH"), e.get("DOCKER_TLS_VERIFY") == ""
			if !where.skipVerify || e.get("DOCKER_TLS") != "" {
				where.certDir = cmp.Or(where.certDir, e.ConfigDir())
			}
		}
		return where, nil
	}
	name := e.get("DOCKER_CONTEXT")
	if name == "" {
		config, err := e.loadConfig()
		if err != nil {
			return endpoint{}, err
		}
		name = config.CurrentContext
	}
	if name == "" || name == "default" {
		return endpoint{host: client.DefaultDockerHost}, nil
	}
	return e.contextEndpoint(name)
}

func (e Environment) contextEndpoint(name string) (endpoint, error) {
	sum := sha256.Sum256([]byte(name))
	id := hex.EncodeToString(sum[:])
	var meta struct {
		Endpoints map[string]struct {
			Host          string
			SkipTLSVerify bool
		}
	}
	data, err := os.ReadFile(filepath.Join(e.ConfigDir(), "contexts", "meta", id, "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return endpoint{}, &usererr.Error{What: fmt.Sprintf("cannot read the Docker context %q", name), Cause: err, Next: "Pick one from `docker context ls`."}
	}
	return endpoint{
		host:       meta.Endpoints["docker"].Host,
		skipVerify: meta.Endpoints["docker"].SkipTLSVerify,
		certDir:    ifExists(filepath.Join(e.ConfigDir(), "contexts", "tls", id, "docker")),
	}, nil
}

func ifExists(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func (e endpoint) newClient() (*client.Client, error) {
	options := []client.Opt{client.WithAPIVersionFromEnv()}
	if strings.HasPrefix(e.host, "ssh://") {
		dial, err := sshDialer(e.host)
		if err != nil {
			return nil, err
		}
		// The dialer ignores the address. A socket's keeps HTTP_PROXY out of it.
		return client.New(append(options, client.WithHost(HostOverSSH), client.WithDialContext(dial))...)
	}
	if e.certDir != "" {
		config, err := tlsconfig.Client(tlsconfig.Options{
			CAFile:             ifExists(filepath.Join(e.certDir, "ca.pem")),
			CertFile:           ifExists(filepath.Join(e.certDir, "cert.pem")),
			KeyFile:            ifExists(filepath.Join(e.certDir, "key.pem")),
			InsecureSkipVerify: e.skipVerify,
		})
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithHTTPClient(&http.Client{
			Transport:     &http.Transport{TLSClientConfig: config},
			CheckRedirect: client.CheckRedirect,
		}))
	}
	return client.New(append(options, client.WithHost(e.host))...)
}
