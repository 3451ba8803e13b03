package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func localBuiltins() []*Builtin {
	return append([]*Builtin{
		lang.Func("local_resource", "Declares a task, a server, or a task and then a server, on this machine.", (*evaluation).localResource),
		lang.Func("test", "Deprecated: `local_resource` with `allow_parallel=True` as its default.", (*evaluation).test),
	}, probeBuiltins()...)
}

type localResourceArgs struct {
	Name           resourceName   `arg:"name,required" doc:"The resource's name."`
	Cmd            lang.Command   `arg:"cmd" doc:"The task. A string runs in a shell; a list is a program and its arguments."`
	Deps           lang.Paths     `arg:"deps" doc:"Files and folders whose changes start an update."`
	TriggerMode    triggerMode    `arg:"trigger_mode" doc:"Whether a change starts an update or waits for a trigger."`
	ResourceDeps   []string       `arg:"resource_deps" doc:"Resources that must have been ready once before the first update."`
	Ignore         lang.Strings   `arg:"ignore" doc:"Patterns, in .dockerignore syntax and relative to the Tiltfile, of changes that do not count."`
	AutoInit       bool           `arg:"auto_init" default:"True" doc:"Whether it runs at start."`
	ServeCmd       lang.Command   `arg:"serve_cmd" doc:"The server. It is replaced after each successful task."`
	CmdBat         lang.Command   `arg:"cmd_bat" doc:"Replaces cmd on Windows."`
	ServeCmdBat    lang.Command   `arg:"serve_cmd_bat" doc:"Replaces serve_cmd on Windows."`
	AllowParallel  *bool          `arg:"allow_parallel" doc:"Lets the task run beside other updates. By default it runs alone."`
	Links          links          `arg:"links" doc:"Addresses to show in the UIs."`
	Labels         labels         `arg:"labels" doc:"Groups in the UIs."`
	Env            lang.StringMap `arg:"env" doc:"Variables for cmd and teardown_cmd."`
	ServeEnv       lang.StringMap `arg:"serve_env" doc:"Variables for serve_cmd."`
	ReadinessProbe *probe         `arg:"readiness_probe" doc:"Decides when the server is ready. Without it, running is ready."`
	Dir            lang.Path      `arg:"dir" doc:"The working directory of cmd and teardown_cmd. The default is the Tiltfile's."`
	ServeDir       lang.Path      `arg:"serve_dir" doc:"The working directory of serve_cmd. The default is the Tiltfile's."`

	Restart         string         `arg:"restart,joust" doc:"'on-failure' or 'always' starts a server again, with back-off, when it exits. The default is 'never'."`
	StopSignal      string         `arg:"stop_signal,joust" doc:"The signal that asks the task or server to end, such as 'SIGINT'. The default is 'SIGTERM'."`
	StopGracePeriod *lang.Duration `arg:"stop_grace_period,joust" doc:"The time from that signal to SIGKILL, such as '5s'."`
	TeardownCmd     lang.Command   `arg:"teardown_cmd,joust" doc:"A command that 'joust down' runs."`
	RerunOnDeps     *bool          `arg:"rerun_on_deps,joust" doc:"Updates it again whenever one of its resource_deps has updated."`
}

func (e *evaluation) test(a *localResourceArgs) error {
	e.warnf("test() is deprecated; use local_resource(..., allow_parallel=True)")
	a.AllowParallel = cmp.Or(a.AllowParallel, new(true))
	return e.localResource(a)
}

func (e *evaluation) localResource(a *localResourceArgs) error {
	local := &plan.Local{
		Resource: plan.Resource{Name: string(a.Name), Place: e.in.Place(), Options: plan.Options{
			Trigger: a.TriggerMode.mode, AutoInit: &a.AutoInit, RerunOnDeps: a.RerunOnDeps,
			Deps: a.ResourceDeps, Labels: a.Labels, Links: a.Links,
		}},
		Update:        e.cmdSpec(a.Cmd.OnHost(a.CmdBat), a.Dir, a.Env),
		Serve:         e.cmdSpec(a.ServeCmd.OnHost(a.ServeCmdBat), a.ServeDir, a.ServeEnv),
		Teardown:      e.cmdSpec(a.TeardownCmd.OnHost(lang.Command{}), a.Dir, a.Env),
		Paths:         a.Deps,
		AllowParallel: a.AllowParallel != nil && *a.AllowParallel,
	}
	if local.Update == nil && local.Serve == nil {
		return fmt.Errorf("%q needs a cmd, a serve_cmd or both", a.Name)
	}
	if err := e.configureServer(local, a); err != nil {
		return err
	}
	if err := configureStop(local, a); err != nil {
		return err
	}
	var err error
	if local.Ignores, err = ignoring(e.in.Dir(), a.Ignore); err != nil {
		return err
	}
	local.Ignores = append(local.Ignores, gitIgnores(a.Deps...)...)
	e.plan.Locals = append(e.plan.Locals, local)
	return nil
}

// cmdSpec returns nil if there is nothing to run.
func (e *evaluation) cmdSpec(argv []string, dir lang.Path, env lang.StringMap) *tiltv1.CmdSpec {
	if argv == nil {
		return nil
	}
	return &tiltv1.CmdSpec{Args: argv, Dir: e.dirOr(dir), Env: env.Environ()}
}

// dirOr returns dir, or the working directory if it was omitted.
func (e *evaluation) dirOr(dir lang.Path) string { return cmp.Or(string(dir), e.in.Dir()) }

func (e *evaluation) configureServer(local *plan.Local, a *localResourceArgs) error {
	if err := oneOf("restart", a.Restart, "never", string(tiltv1.RestartOnFailure), string(tiltv1.RestartAlways)); err != nil {
		return err
	}
	if a.Restart == "never" {
		a.Restart = ""
	}
	switch {
	case a.Dir != "" && local.Update == nil && local.Teardown == nil:
		return errors.New("dir only affects cmd, which is empty. Use serve_dir for serve_cmd")
	case local.Serve != nil:
		local.Serve.Restart = tiltv1.RestartPolicy(a.Restart)
		if a.ReadinessProbe != nil {
			local.Serve.ReadinessProbe = &a.ReadinessProbe.spec
		}
	case a.ServeDir != "":
		return errors.New("serve_dir only affects serve_cmd, which is empty. Use dir for cmd")
	case a.Restart != "":
		return errors.New("restart only affects serve_cmd, which is empty")
	case a.ReadinessProbe != nil:
		e.warnf("ignoring the readiness_probe of %q, which has no serve_cmd", a.Name)
	}
	if len(a.Env) > 0 && local.Update == nil && local.Teardown == nil {
		e.warnf("ignoring the env of %q, which has no cmd; serve_cmd reads serve_env", a.Name)
	}
	return nil
}

func configureStop(local *plan.Local, a *localResourceArgs) error {
	if _, err := process.ParseSignal(a.StopSignal); err != nil {
		return fmt.Errorf(`argument "stop_signal": %w`, err)
	}
	var grace time.Duration
	if a.StopGracePeriod != nil {
		grace = max(time.Duration(*a.StopGracePeriod), time.Millisecond) // zero would mean the default
	}
	for _, spec := range []*tiltv1.CmdSpec{local.Update, local.Serve} {
		if spec != nil {
			spec.StopSignal, spec.StopGracePeriod = a.StopSignal, metav1.Duration{Duration: grace}
		}
	}
	return nil
}
