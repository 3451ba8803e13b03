package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/joust-dev/joust/internal/privatefile"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/client"
)

const lockTimeout = 10 * time.Second

// Publish enters the server in the kubeconfig where Tilt's clients look for the daemon
// of a web port. Call it only while holding that port.
func (s *Server) Publish(port int) error {
	path, err := client.ConfigPath()
	if err != nil {
		return err
	}
	name := client.ContextName(port)
	err = editConfig(path, func(config *clientcmdapi.Config) {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: s.Endpoint.URL, CertificateAuthorityData: s.Endpoint.Certificate}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: s.Endpoint.Token}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	})
	if err != nil {
		return &usererr.Error{
			What: "cannot record the API server in " + path, Cause: err,
			Next: "Mend or delete that file, or set TILT_CONFIG to another.",
		}
	}
	s.unpublish = func() error {
		return editConfig(path, func(config *clientcmdapi.Config) {
			// The next daemon on this port may have taken the entry over already.
			if user := config.AuthInfos[name]; user != nil && user.Token == s.Endpoint.Token {
				delete(config.Clusters, name)
				delete(config.AuthInfos, name)
				delete(config.Contexts, name)
			}
		})
	}
	return nil
}

// editConfig holds the lock that Tilt holds, and replaces the file whole, so readers need none.
func editConfig(path string, edit func(*clientcmdapi.Config)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }() // it ends with the process anyway

	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return err
	}
	edit(config)
	if data, err = clientcmd.Write(*config); err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return privatefile.Write(path, data)
}
