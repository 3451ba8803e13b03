package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"

	"github.com/joust-dev/joust/internal/browser"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/prose"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const actionTimeout = 30 * time.Second

// fetch calls the daemon without holding up the UI, and then calls done on the UI's goroutine.
func fetch[T any](u *ui, call func(context.Context, view.Backend) (T, error), done func(T, error)) {
	backend := u.backend
	go func() {
		ctx, cancel := context.WithTimeout(u.ctx, actionTimeout)
		defer cancel()
		result, err := call(ctx, backend)
		u.post(func() { done(result, err) })
	}()
}

// act is fetch for a call whose only result is a message in the footer.
func (u *ui) act(success string, call func(context.Context, view.Backend) error) {
	fetch(u, func(ctx context.Context, b view.Backend) (struct{}, error) { return struct{}{}, call(ctx, b) },
		func(_ struct{}, err error) {
			if err != nil {
				u.complain(err)
			} else {
				u.tell("%s", success)
			}
		})
}

// actOn runs call on the selected resources that suit it. It asks first if they are several.
func (u *ui) actOn(verb, done string, suits func(*view.Resource) bool, call func(context.Context, view.Backend, []string) error) {
	selected := u.table.current()
	chosen := names(slices.DeleteFunc(slices.Clone(selected.resources), func(r *view.Resource) bool { return !suits(r) }))
	switch len(chosen) {
	case 0:
		u.tell("Nothing to %s in %s.", strings.ToLower(verb), selected.title())
	case 1:
		u.act(fmt.Sprintf(done, chosen[0]), func(ctx context.Context, b view.Backend) error { return call(ctx, b, chosen) })
	default:
		count := prose.Count(len(chosen), "resource")
		u.confirm(verb+" "+count+"?", strings.Join(chosen, ", "), func() {
			u.act(fmt.Sprintf(done, count), func(ctx context.Context, b view.Backend) error { return call(ctx, b, chosen) })
		})
	}
}

// oneByOne makes a Backend's call for one resource serve several.
func oneByOne(call func(view.Backend, context.Context, string) error) func(context.Context, view.Backend, []string) error {
	return func(ctx context.Context, b view.Backend, resources []string) (err error) {
		for _, name := range resources {
			err = errors.Join(err, call(b, ctx, name))
		}
		return err
	}
}

func enabled(r *view.Resource) bool { return !r.Status.Disabled }

func canDisable(r *view.Resource) bool { return r.Type != joustv1.ResourceTiltfile }

func (u *ui) trigger() {
	if r := u.table.current().resource(); r != nil && !enabled(r) {
		u.tell("%s is disabled; d enables it.", r.Name)
		return
	}
	if u.log.paused {
		u.log.follow()
	}
	u.actOn("Trigger", "Triggered %s.", enabled, oneByOne(view.Backend.Trigger))
}

func (u *ui) cancel() {
	u.actOn("Cancel", "Cancelled the update of %s.", func(r *view.Resource) bool { return r.Status.Current != nil }, oneByOne(view.Backend.Cancel))
}

// toggleEnabled enables whatever of the selection is disabled, or else disables it.
func (u *ui) toggleEnabled() {
	enable := slices.ContainsFunc(u.table.current().resources, func(r *view.Resource) bool { return !enabled(r) })
	call := func(ctx context.Context, b view.Backend, resources []string) error {
		return b.SetEnabled(ctx, enable, resources...)
	}
	r := u.table.current().resource()
	switch {
	case enable:
		u.actOn("Enable", "Enabled %s.", func(r *view.Resource) bool { return !enabled(r) }, call)
	case r != nil && canDisable(r):
		effect := "This stops it and removes what it has deployed."
		if r.Type == joustv1.ResourceCluster {
			effect = "This stops changes to it and closes its load balancers. Its nodes go on running."
		}
		u.confirm("Disable "+r.Name+"?", effect, func() {
			u.act("Disabled "+r.Name+".", func(ctx context.Context, b view.Backend) error { return call(ctx, b, []string{r.Name}) })
		})
	default:
		u.actOn("Disable", "Disabled %s.", canDisable, call)
	}
}

func (u *ui) toggleTriggerMode() {
	r := u.table.current().resource()
	if r == nil {
		u.tell("Select one resource first.")
		return
	}
	if r.Type == joustv1.ResourceCluster {
		u.tell("A cluster follows every edit, so it has no manual mode.")
		return
	}
	mode, word := tiltv1.TriggerModeAuto, "on each save"
	switch r.Status.TriggerMode {
	case tiltv1.TriggerModeAuto:
		mode, word = tiltv1.TriggerModeManualWithAutoInit, "only when triggered"
	case tiltv1.TriggerModeAutoWithManualInit:
		mode, word = tiltv1.TriggerModeManual, "only when triggered"
	case tiltv1.TriggerModeManual:
		mode = tiltv1.TriggerModeAutoWithManualInit
	}
	u.act(r.Name+" now updates "+word+".", func(ctx context.Context, b view.Backend) error { return b.SetTriggerMode(ctx, mode, r.Name) })
}

func (u *ui) askArgs() {
	var words []string
	for _, arg := range u.state.Project.Args {
		words = append(words, process.Quote(arg))
	}
	u.ask("Tiltfile arguments: ", strings.Join(words, " "), func(text string) error {
		var parser shellwords.Parser
		args, err := parser.Parse(text)
		if err != nil || parser.Position >= 0 {
			return errors.New("close each quote, and put quotes round any of ; & | < > ( )")
		}
		u.act("Changed the arguments.", func(ctx context.Context, b view.Backend) error { return b.SetArgs(ctx, args) })
		return nil
	})
}

func (u *ui) linkChoices() (choices []choice) {
	for _, r := range u.table.current().resources {
		for _, link := range r.Status.Links {
			choices = append(choices, choice{"Open " + link.URL, cmp.Or(link.Name, r.Name), func() { u.openURL(link.URL) }})
		}
	}
	return choices
}

func (u *ui) webChoice() choice {
	return choice{"Open " + u.state.Project.WebURL, "web UI", func() { u.openURL(u.state.Project.WebURL) }}
}

func (u *ui) pickLink() {
	choices := u.linkChoices()
	if len(choices) == 0 || u.table.current().kind == allRow {
		choices = append([]choice{u.webChoice()}, choices...)
	}
	if len(choices) == 1 {
		choices[0].run()
	} else {
		u.pick("Links", choices)
	}
}

func (u *ui) openURL(url string) {
	u.act("Opened "+url, func(context.Context, view.Backend) error { return browser.Open(url) })
}

// openShell hands the terminal to a shell in the chosen container, or the resource's own.
func (u *ui) openShell() {
	at := u.log.place
	if u.tab == podsTab && u.zoomed {
		at = u.pager.chosen
	}
	if r := u.table.current().resource(); r != nil {
		at.resource = r.Name
	}
	if at.resource == "" {
		u.tell("Select a resource or a pod first.")
		return
	}
	request := view.ExecRequest{Resource: at.resource, Pod: at.pod, Container: at.container, TTY: true}
	fetch(u, func(ctx context.Context, b view.Backend) (*view.Command, error) { return b.ExecCommand(ctx, request) },
		func(command *view.Command, err error) {
			if err == nil {
				u.app.Suspend(func() { err = u.runShell(at.resource, command) })
			}
			if err != nil {
				u.complain(err)
			}
		})
}

func (u *ui) runShell(resource string, command *view.Command) error {
	fmt.Printf("A shell in %s. Leave it to return to joust.\n", termtext.Plain(resource))
	shell := exec.CommandContext(u.ctx, command.Args[0], command.Args[1:]...)
	shell.Dir, shell.Env = command.Dir, append(os.Environ(), command.Env...)
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stdout // standard error is held back
	started := time.Now()
	err := shell.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		return err
	}
	// A shell ends with the code of its last command, which is no news, unless it failed to start.
	if time.Since(started) < 2*time.Second {
		return fmt.Errorf("the shell ended with %w; `joust exec %s` shows its output", err, resource)
	}
	return nil
}
