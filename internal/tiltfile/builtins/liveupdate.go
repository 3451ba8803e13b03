package builtins

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func liveUpdateBuiltins() []*Builtin {
	return []*Builtin{
		lang.Returning("step", "initial_sync", "The first step, if used: copies all synced paths into each new container.",
			func(e *evaluation, _ *none) (starlark.Value, error) {
				return e.newStep(&liveStep{kind: initialSyncStep}), nil
			}),
		lang.Returning("step", "fall_back_on", "A step before any `sync`: changes to these paths need a full build.", (*evaluation).fallBackOn),
		lang.Returning("step", "sync", "A step before any `run`: copies changes into the container. The first one that matches a file maps it.", (*evaluation).sync),
		lang.Returning("step", "run", "A step that runs a command in the container after the copy.", (*evaluation).runStep),
		lang.Returning("step", "restart_container", "The last step, if used: restarts the container's process. Unlike Tilt's, it works on Kubernetes too.",
			func(e *evaluation, _ *none) (starlark.Value, error) {
				return e.newStep(&liveStep{kind: restartStep}), nil
			}),
	}
}

// stepKind is in the order that steps must come in.
type stepKind int

const (
	initialSyncStep stepKind = iota
	fallBackStep
	syncStep
	runStep
	restartStep
)

func (k stepKind) String() string {
	return [...]string{"initial_sync", "fall_back_on", "sync", "run", "restart_container"}[k]
}

// liveStep is one step of a live_update.
type liveStep struct {
	lang.Opaque
	kind  stepKind
	place source.Place
	used  bool
	// paths are absolute, but for a run's triggers, which start from the file that uses the step.
	paths   []string
	remote  string
	argv    []string
	echoOff bool
}

func (s *liveStep) Type() string { return "live_update_" + s.kind.String() + "_step" }

func (s *liveStep) String() string {
	switch s.kind {
	case fallBackStep:
		return fmt.Sprintf("fall_back_on step: %v", s.paths)
	case syncStep:
		return fmt.Sprintf("sync step: '%s'->'%s'", s.paths[0], s.remote)
	case runStep:
		return fmt.Sprintf("run step: %q", process.Display(s.argv))
	default:
		return s.kind.String() + " step"
	}
}

func (e *evaluation) newStep(s *liveStep) *liveStep {
	s.place = e.in.Place()
	e.liveSteps = append(e.liveSteps, s)
	return s
}

func (e *evaluation) checkStepsUsed() error {
	for _, s := range e.liveSteps {
		if !s.used {
			return s.place.Errorf("this %s step was created but not used in a live_update", s.kind)
		}
	}
	return nil
}

type fallBackOnArgs struct {
	Paths lang.Paths `arg:"paths,required" doc:"Files or folders that the image watches."`
}

func (e *evaluation) fallBackOn(a *fallBackOnArgs) (starlark.Value, error) {
	return e.newStep(&liveStep{kind: fallBackStep, paths: a.Paths}), nil
}

type syncArgs struct {
	Local  lang.Path `arg:"local_path,required" doc:"A file or folder that the image, or one of its base images, watches."`
	Remote string    `arg:"remote_path,required" doc:"An absolute path in the container."`
}

func (e *evaluation) sync(a *syncArgs) (starlark.Value, error) {
	return e.newStep(&liveStep{kind: syncStep, paths: []string{string(a.Local)}, remote: a.Remote}), nil
}

type runArgs struct {
	Cmd     lang.Command `arg:"cmd,required" doc:"A string runs in sh; a list is a program and its arguments."`
	Trigger lang.Strings `arg:"trigger" doc:"Runs only when one of these synced files or folders has changed."`
	EchoOff bool         `arg:"echo_off" default:"False" doc:"Keeps the command out of the log."`
}

func (e *evaluation) runStep(a *runArgs) (starlark.Value, error) {
	return e.newStep(&liveStep{kind: runStep, paths: a.Trigger, argv: a.Cmd.InContainer(), echoOff: a.EchoOff}), nil
}

// liveSteps is the argument live_update.
type liveSteps []*liveStep

func (s *liveSteps) Unpack(in *lang.Interp, v starlark.Value) error {
	var items lang.Many[starlark.Value]
	if err := items.Unpack(in, v); err != nil {
		return err
	}
	for _, item := range items {
		step, ok := item.(*liveStep)
		if !ok {
			return lang.Mismatch(item, "a live update step, such as sync() or run()")
		}
		step.used = true
		*s = append(*s, step)
	}
	return nil
}

func (*liveSteps) TypeName() string { return "list[step]" }

// liveUpdate returns nil if there are no steps.
func (e *evaluation) liveUpdate(steps liveSteps) (*tiltv1.LiveUpdateSpec, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	spec := &tiltv1.LiveUpdateSpec{BasePath: e.in.Dir()}
	for i, step := range steps {
		if i > 0 && step.kind < steps[i-1].kind {
			return nil, fmt.Errorf("live_update: %s steps must come before %s steps", step.kind, steps[i-1].kind)
		}
		paths, err := e.relativePaths(step.paths)
		if err != nil {
			return nil, err
		}
		switch step.kind {
		case initialSyncStep:
			spec.InitialSync = &tiltv1.LiveUpdateInitialSync{}
		case fallBackStep:
			spec.StopPaths = append(spec.StopPaths, paths...)
		case syncStep:
			if !path.IsAbs(step.remote) {
				return nil, step.place.Errorf("sync: the container path %q must be absolute", step.remote)
			}
			spec.Syncs = append(spec.Syncs, tiltv1.LiveUpdateSync{LocalPath: paths[0], ContainerPath: step.remote})
		case runStep:
			if step.argv != nil {
				spec.Execs = append(spec.Execs, tiltv1.LiveUpdateExec{Args: step.argv, TriggerPaths: paths, EchoOff: step.echoOff})
			}
		case restartStep:
			spec.Restart = tiltv1.LiveUpdateRestartStrategyAlways
		}
	}
	if len(spec.Syncs) == 0 && len(spec.Execs) == 0 {
		return nil, errors.New("live_update must contain at least 1 sync or 1 run")
	}
	return spec, nil
}

func (e *evaluation) relativePaths(paths []string) (relative []string, err error) {
	for _, path := range paths {
		rel, err := filepath.Rel(e.in.Dir(), e.in.Abs(path))
		if err != nil {
			return nil, errors.New("live_update: " + path + " is on another drive than the Tiltfile")
		}
		relative = append(relative, rel)
	}
	return relative, nil
}
