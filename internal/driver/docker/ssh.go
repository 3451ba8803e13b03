package docker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os/exec"
	"strings"
)

// sshDialer reaches an engine as the docker command does: through `docker system dial-stdio` on its machine.
func sshDialer(host string) (func(context.Context, string, string) (net.Conn, error), error) {
	args, err := sshArgs(host)
	if err != nil {
		return nil, err
	}
	return func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		cmd := exec.Command("ssh", args...)
		cmd.Stdout = theirs
		stdin, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return nil, err
		}
		go func() {
			_ = cmd.Wait() // the reader sees the end of the stream
			_ = theirs.Close()
		}()
		return &sshConn{Conn: ours, stdin: stdin, cmd: cmd}, nil
	}, nil
}

func sshArgs(host string) ([]string, error) {
	u, err := url.Parse(host)
	if err != nil {
		return nil, err
	}
	if u.Hostname() == "" {
		return nil, fmt.Errorf("%q names no host", host)
	}
	args := []string{"-T", "-o", "ConnectTimeout=30", "-o", "BatchMode=yes"}
	if user := u.User.Username(); user != "" {
		args = append(args, "-l", user)
	}
	if u.Port() != "" {
		args = append(args, "-p", u.Port())
	}
	args = append(args, "--", u.Hostname(), "docker")
	if strings.Trim(u.Path, "/") != "" {
		args = append(args, "'--host=unix://"+strings.ReplaceAll(u.Path, "'", `'\''`)+"'")
	}
	return append(args, "system", "dial-stdio"), nil
}

// sshConn reads from a pipe, for its deadlines, and writes to the process, so that it can be half closed.
type sshConn struct {
	net.Conn
	stdin io.WriteCloser
	cmd   *exec.Cmd
}

func (c *sshConn) Write(p []byte) (int, error) { return c.stdin.Write(p) }
func (c *sshConn) CloseWrite() error           { return c.stdin.Close() }

func (c *sshConn) Close() error {
	_ = c.cmd.Process.Kill() // it may have ended already
	return c.Conn.Close()
}
