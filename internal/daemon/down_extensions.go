package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/tiltfile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// extensions evaluates for Down those that run as Tiltfiles of their own.
type extensions struct {
	env   *controller.Env
	repos *extrepo.Cache
	// all is the main Tiltfile's result, to which theirs are added.
	all      *tiltfile.Result
	seen     map[string]bool
	failures []error
}

// addExtensions adds to result what the project's extensions declare: those that a Tiltfile names
// without loading them, and those of `create ext`. Call forget once it has all been removed.
func addExtensions(ctx context.Context, env *controller.Env, result *tiltfile.Result) (forget func() error, err error) {
	if len(env.Args) > 0 && slices.ContainsFunc(result.Resources, func(r *joustv1.Resource) bool { return !result.Enabled[r.Name] }) {
		return func() error { return nil }, nil // the arguments choose some of the main Tiltfile's resources
	}
	e := &extensions{env: env, repos: extrepo.NewCache(env.Runner), all: result, seen: map[string]bool{}}
	e.addDeclared(ctx, result)
	added, err := extrepo.Added(env.StateDir)
	if err != nil {
		env.Log().Warnf("%v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		if _, err := os.Stat(added[name].Path); errors.Is(err, fs.ErrNotExist) {
			env.Log().Warnf("What the extension %s deployed stays, since %s is gone.", name, added[name].Path)
		} else if !e.seen[name] {
			e.add(ctx, name, added[name])
		}
	}
	return func() (err error) {
		for name := range added {
			err = errors.Join(err, extrepo.SetAdded(env.StateDir, name, nil))
		}
		return err
	}, errors.Join(e.failures...)
}

func (e *extensions) addDeclared(ctx context.Context, result *tiltfile.Result) {
	for _, obj := range result.Objects {
		ext, ok := obj.(*tiltv1.Extension)
		if !ok || controller.Managed(ext) || e.seen[ext.Name] {
			continue
		}
		// With no repository it has never run, or has run from one that the API added.
		repo := tiltfile.Find[tiltv1.ExtensionRepo](e.all.Index(), ext.Spec.RepoName)
		if repo == nil {
			continue
		}
		run := extrepo.Run{Args: ext.Spec.Args}
		checkout, err := e.repos.Get(ctx, repo.Spec.URL, repo.Spec.Ref)
		if err == nil {
			run.Path, err = checkout.Tiltfile(repo.Spec.GitSubpath, ext.Spec.RepoPath)
		}
		if err != nil {
			e.failures = append(e.failures, fmt.Errorf("extension %s: %w", ext.Name, err))
			continue
		}
		e.add(ctx, ext.Name, run)
	}
}

func (e *extensions) add(ctx context.Context, name string, run extrepo.Run) {
	e.seen[name] = true
	log := e.env.Log()
	defer log.Flush()
	options := tiltfile.OptionsOf(e.env, log)
	options.Name, options.Path, options.Args, options.MainPath, options.Repos = name, run.Path, run.Args, e.env.Tiltfile, e.repos
	result, err := tiltfile.Evaluate(ctx, options)
	if err != nil {
		e.failures = append(e.failures, fmt.Errorf("extension %s: %w", name, err))
		return
	}
	// The index takes the last of a name, and the daemon the first.
	e.all.Objects = slices.Concat(result.Objects, e.all.Objects)
	for _, r := range result.Resources {
		if !slices.ContainsFunc(e.all.Resources, func(other *joustv1.Resource) bool { return other.Name == r.Name }) {
			e.all.Resources, e.all.Enabled[r.Name] = append(e.all.Resources, r), result.Enabled[r.Name]
		}
	}
	e.addDeclared(ctx, result)
}
