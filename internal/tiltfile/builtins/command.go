package builtins

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

// stopGrace is short, because a save is waiting for the command to end.
const stopGrace = 2 * time.Second

type localArgs struct {
	Command    lang.Command   `arg:"command,required" doc:"A string runs in a shell; a list is a program and its arguments."`
	Quiet      bool           `arg:"quiet" default:"False" doc:"Keeps the output out of the log."`
	CommandBat lang.Command   `arg:"command_bat" doc:"Replaces command on Windows."`
	EchoOff    bool           `arg:"echo_off" default:"False" doc:"Keeps the command out of the log."`
	Env        lang.StringMap `arg:"env" doc:"Variables to add."`
	Dir        lang.Path      `arg:"dir" doc:"The working directory. The default is the Tiltfile's."`
	Stdin      *lang.Text     `arg:"stdin" doc:"Text for its standard input."`
}

func (e *evaluation) local(a *localArgs) (starlark.Value, error) {
	if err := e.guardCommand(); err != nil {
		return nil, err
	}
	c := process.Command{Args: a.Command.OnHost(a.CommandBat), Dir: e.dirOr(a.Dir), Env: a.Env.Environ()}
	if c.Args == nil {
		return nil, fmt.Errorf("the command is empty")
	}
	if a.Stdin != nil {
		c.Stdin = strings.NewReader(string(*a.Stdin))
	}
	shown := "the command"
	if !a.EchoOff {
		e.Log.Infof("local: %s", process.Display(c.Args))
		shown = fmt.Sprintf("command %q", process.Display(c.Args))
	}
	var out string
	var err error
	e.Files.Command(func() { out, err = e.run(c, !a.Quiet) })
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", shown, err)
	}
	return lang.Blob{Text: out, Origin: fmt.Sprintf("the output of local() at %s", e.in.Place())}, nil
}

// run returns a command's standard output. What is not logged goes into the error instead.
func (e *evaluation) run(c process.Command, logged bool) (string, error) {
	ctx, cancel := context.WithCancelCause(e.ctx)
	defer cancel(nil)
	stdout, stderr := &capture{overflow: cancel}, &capture{overflow: cancel}
	c.Stdout, c.Stderr, c.Grace = stdout, stderr, stopGrace
	if e.defaultCluster != "" && e.LocalKubeconfig != nil {
		c.Env = append([]string{"KUBECONFIG=" + e.LocalKubeconfig(e.defaultCluster)}, c.Env...)
	}
	if logged {
		outLog, errLog := &arrowLog{log: e.Log}, &arrowLog{log: e.Log}
		defer errLog.flush()
		defer outLog.flush()
		c.Stdout, c.Stderr = io.MultiWriter(stdout, outLog), errLog
	}
	var err error
	e.in.Waiting(func() { err = e.Runner.Run(ctx, c) })
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil && !logged {
		return "", fmt.Errorf("%w%s%s", err, stdout.tail("stdout"), stderr.tail("stderr"))
	}
	return stdout.text.String(), err
}

// capture keeps a command's output, and stops a command that has too much.
type capture struct {
	text     strings.Builder
	overflow context.CancelCauseFunc
}

func (c *capture) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > textfile.MaxSize {
		c.overflow(fmt.Errorf("its output passed the limit of %d MiB", textfile.MaxSize>>20))
		return len(p), nil
	}
	return c.text.Write(p)
}

func (c *capture) tail(name string) string {
	const size = 3000
	text := strings.TrimSpace(c.text.String())
	if text == "" {
		return ""
	}
	if len(text) > size {
		text = "[...] " + strings.ToValidUTF8(text[len(text)-size:], "")
	}
	return "\n" + name + ":\n" + text
}

// arrowLog logs a command's output line by line, set off from the Tiltfile's own.
type arrowLog struct {
	log     Log
	partial []byte
}

func (a *arrowLog) Write(p []byte) (int, error) {
	const longestLine = 64 << 10
	whole := bytes.LastIndexByte(p, '\n') + 1
	if a.partial = append(a.partial, p[:whole]...); whole > 0 {
		a.flush()
	}
	if a.partial = append(a.partial, p[whole:]...); len(a.partial) > longestLine {
		a.flush()
	}
	return len(p), nil
}

func (a *arrowLog) flush() {
	if len(a.partial) > 0 {
		lines := strings.TrimSuffix(strings.ReplaceAll(string(a.partial), "\r\n", "\n"), "\n")
		a.log.Infof(" → %s", strings.ReplaceAll(lines, "\n", "\n → "))
		a.partial = a.partial[:0]
	}
}

type quoteArgs struct {
	Name string `arg:"name,required" doc:"Any text."`
}

func (e *evaluation) quote(a *quoteArgs) (starlark.Value, error) {
	// This is the form of Python's shlex, which Tiltfiles may count on.
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if a.Name != "" && strings.Trim(a.Name, safe) == "" {
		return starlark.String(a.Name), nil
	}
	return starlark.String("'" + strings.ReplaceAll(a.Name, "'", `'"'"'`) + "'"), nil
}
