package auth

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/joust-dev/joust/internal/peeruser"
	"github.com/joust-dev/joust/internal/privatefile"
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
	return err == nil && server.Addr().IsLoopback() && os.Getenv("JOUST_TOKEN") == "" && peeruser.AnotherListens(server)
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
	write := privatefile.Create // daemons that start together must agree on one token
	if exists {
		write = privatefile.Write
	}
	if err := write(path, []byte(rand.Text())); err != nil {
		return "", fmt.Errorf("write the web token: %w", err)
	}
	if token := readToken(path); token != "" {
		return token, nil
	}
	return "", fmt.Errorf("cannot read the web token in %s", path)
}
