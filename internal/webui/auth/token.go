package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/joust-dev/joust/pkg/client"
)

// TokenHeader carries the token, under the name that Tilt's clients use.
const TokenHeader = "X-Tilt-Token"

// TokenPath returns the file of the user's lasting token, which all their daemons share.
func TokenPath() (string, error) {
	dir, err := client.DevDir()
	return filepath.Join(dir, "token"), err
}

// ClientToken returns the token that a command shows to a daemon: $JOUST_TOKEN, or the user's own.
func ClientToken() string {
	if token := os.Getenv("JOUST_TOKEN"); token != "" {
		return token
	}
	path, err := TokenPath()
	if err != nil {
		return ""
	}
	return readToken(path)
}

// LeadsToAnotherUser reports whether conn is known to end at a server of another user
// of this machine, who must not be shown the token. $JOUST_TOKEN is meant for such a server.
func LeadsToAnotherUser(conn net.Conn) bool {
	server, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	return err == nil && server.Addr().IsLoopback() && os.Getenv("JOUST_TOKEN") == "" && listensForAnotherUser(server)
}

func readToken(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

// EnsureToken returns the token in the file at path, and makes one if there is none.
// A token that other users could read is replaced.
func EnsureToken(path string) (string, error) {
	info, err := os.Stat(path)
	exists := err == nil
	if token := readToken(path); exists && token != "" && isPrivate(info) {
		return token, nil
	}
	if err := writeToken(path, exists); err != nil {
		return "", fmt.Errorf("write the web token: %w", err)
	}
	if token := readToken(path); token != "" {
		return token, nil
	}
	return "", fmt.Errorf("cannot read the web token in %s", path)
}

func writeToken(path string, replace bool) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(dir, ".token-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(tmp.Name()) }()
	_, err = tmp.WriteString(rand.Text())
	if err := errors.Join(err, tmp.Close()); err != nil {
		return err
	}
	if !replace {
		// A link fails if the name is taken, so daemons that start together agree on one token.
		if err := os.Link(tmp.Name(), path); err == nil || errors.Is(err, fs.ErrExist) {
			return nil
		}
	}
	return os.Rename(tmp.Name(), path)
}
