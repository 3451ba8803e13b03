// Package agent starts joust-agent in a container and sends it updates over one open connection.
package agent

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/agent/binaries"
)

// ImagePath is where the images that joust builds for live update have the agent.
const ImagePath = "/.joust-agent"

// Supervised returns the command that runs command under the agent, which can then restart it.
func Supervised(command []string) []string {
	if len(command) > 0 && command[0] == ImagePath {
		return command
	}
	return append([]string{ImagePath, "supervise"}, command...)
}

// Container is what the agent needs of a running container.
type Container interface {
	// Exec returns a command's exit code, or an error if it could not be run to its end.
	Exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error)
	// IsOutage reports whether an error says that the container was not reached at all.
	IsOutage(err error) bool
}

// Copier is a Container that takes files with no help from inside, as Docker's do.
type Copier interface {
	Arch(ctx context.Context) (string, error)
	// CopyIn unpacks a tar archive at the root.
	CopyIn(ctx context.Context, archive io.Reader) error
}

// UnusableError says that the agent cannot run in a container, so that trying again is useless.
type UnusableError struct{ Reason string }

func (e *UnusableError) Error() string { return e.Reason }

// The folders where a shell tries to keep the agent. Some are missing, read-only or noexec.
const folders = `/tmp /var/tmp /dev/shm /run "$HOME" /dev`

// launchScript runs the agent $1 or, if it is not installed, names the processor.
const launchScript = `for d in ` + folders + `; do [ -x "$d/$1" ] && exec "$d/$1" serve; done
echo "arch=$(uname -m)" >&2; exit 3`

// installScript saves its input, of $2 bytes, as the agent $1. The name appears only on
// a whole copy that runs: an interrupted one would crash in every later launch.
const installScript = `t=
for d in ` + folders + `; do
  n="$d/$1.$$"
  if [ -n "$t" ]; then mv "$t" "$n" 2>/dev/null || continue
  elif touch "$n" 2>/dev/null; then cat >"$n"
  else continue; fi
  t=$n
  [ $(wc -c <"$t") -eq "$2" ] || { rm -f "$t"; echo "the copy in $d is incomplete" >&2; exit 4; }
  chmod 755 "$t" && "$t" check 2>/dev/null && exec mv "$t" "$d/$1"
done
[ -z "$t" ] || rm -f "$t"
echo "it has no folder where a program can be both written and run" >&2; exit 5`

// Connect starts the agent, which it first brings into the container if that has none.
// The session ends with ctx.
func Connect(ctx context.Context, c Container) (*Session, error) {
	s, err := launch(ctx, c, ImagePath, "serve")
	if !unusable(err) {
		return s, err
	}
	if copier, ok := c.(Copier); ok {
		if err := copyIn(ctx, copier); c.IsOutage(err) {
			return nil, err
		} else if err == nil {
			if s, err = launch(ctx, c, ImagePath, "serve"); !unusable(err) {
				return s, err
			}
		}
	}
	name := ".joust-agent-" + binaries.ID()
	if s, err = launch(ctx, c, "sh", "-c", launchScript, "sh", name); !unusable(err) {
		return s, err
	}
	_, arch, hasShell := strings.Cut(err.Error(), "arch=")
	if !hasShell {
		return nil, &UnusableError{"it has neither joust's agent nor a shell to receive it (" + err.Error() + ")"}
	}
	program, err := binaries.For(strings.TrimSpace(arch))
	if err != nil {
		return nil, &UnusableError{err.Error()}
	}
	var complaint lastText
	code, err := c.Exec(ctx, []string{"sh", "-c", installScript, "sh", name, strconv.Itoa(len(program))}, bytes.NewReader(program), nil, &complaint)
	if err != nil {
		return nil, err
	} else if code != 0 {
		return nil, &UnusableError{"joust's agent cannot be installed in it: " + complaint.String()}
	}
	return launch(ctx, c, "sh", "-c", launchScript, "sh", name)
}

func unusable(err error) bool {
	_, ok := errors.AsType[*UnusableError](err)
	return ok
}

// copyIn replaces whatever is at ImagePath, so the next launch mends a copy that was interrupted.
func copyIn(ctx context.Context, c Copier) error {
	arch, err := c.Arch(ctx)
	if err != nil {
		return err
	}
	program, err := binaries.For(arch)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := writer.WriteHeader(&tar.Header{Name: ImagePath[1:], Mode: 0o755, Size: int64(len(program))}); err != nil {
		return err
	}
	_, err = writer.Write(program)
	if err := cmp.Or(err, writer.Close()); err != nil {
		return err
	}
	return c.CopyIn(ctx, &archive)
}
