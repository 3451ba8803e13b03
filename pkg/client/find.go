package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/tools/clientcmd"
)

// DefaultPort is the web port of a daemon that was given none.
const DefaultPort = 10350

// Endpoint is what it takes to reach an API server.
type Endpoint struct {
	URL string
	// Certificate is the server's authority, in PEM.
	Certificate []byte
	Token       string
}

// NotRunningError says that no daemon answers for a web port.
type NotRunningError struct{ Port int }

func (e *NotRunningError) Error() string {
	// Scripts written for Tilt look for the first sentence.
	return fmt.Sprintf("No tilt apiserver found: %s. Start one with `joust up`, or name another with --port.", ContextName(e.Port))
}

// getenv returns the variable JOUST_name, or else TILT_name.
func getenv(name string) string {
	if value := os.Getenv("JOUST_" + name); value != "" {
		return value
	}
	return os.Getenv("TILT_" + name)
}

// DevDir returns the folder where Tilt's clients look for a daemon's credentials.
func DevDir() (string, error) {
	if dir := getenv("DEV_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set it, or TILT_DEV_DIR", err)
	}
	legacy := filepath.Join(home, ".windmill")
	if _, err := os.Stat(legacy); err == nil {
		return legacy, nil
	}
	return filepath.Join(home, ".tilt-dev"), nil
}

// ConfigPath returns the kubeconfig that lists the running daemons.
func ConfigPath() (string, error) {
	if path := getenv("CONFIG"); path != "" {
		return path, nil
	}
	dir, err := DevDir()
	return filepath.Join(dir, "config"), err
}

// ContextName returns the name in that kubeconfig of the daemon with this web port.
func ContextName(port int) string {
	if port == DefaultPort {
		return "tilt-default"
	}
	return "tilt-" + strconv.Itoa(port)
}

// Find returns a client of the daemon with this web port. It does not connect yet.
func Find(port int) (*Client, error) {
	path, err := ConfigPath()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	cluster, user := config.Clusters[ContextName(port)], config.AuthInfos[ContextName(port)]
	if cluster == nil || user == nil {
		return nil, &NotRunningError{Port: port}
	}
	c, err := New(Endpoint{URL: cluster.Server, Certificate: cluster.CertificateAuthorityData, Token: user.Token})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	c.port = port
	return c, nil
}
