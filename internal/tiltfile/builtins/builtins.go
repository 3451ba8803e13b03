// Package builtins is the functions of a Tiltfile, a file per family. A builtin records
// intent in a plan.Plan; only local(), helm(), kustomize() and os.environ act at once.
//
// To add one, declare its arguments as a struct (see lang.Param), write a method of
// evaluation that takes it, and add a row to its family. The reference is made from those.
package builtins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/inputs"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
)

// Builtin is a row of the table.
type Builtin = lang.Builtin[*evaluation]

// Family is the builtins of one page of the reference.
type Family struct {
	// Page is the page's file name, without ".md".
	Page, Title string
	Builtins    []*Builtin
}

// Families returns every builtin, by page.
var Families = sync.OnceValue(func() []Family {
	return []Family{
		{"local", "Local resources", localBuiltins()},
		{"resources", "Links and trigger modes", resourceBuiltins()},
		{"kubernetes", "Kubernetes", kubernetesBuiltins()},
		{"clusters", "Local clusters", clusterBuiltins()},
		{"compose", "Docker Compose", composeBuiltins()},
		{"workloads", "Workloads", workloadBuiltins()},
		{"models", "Language models", inferenceBuiltins()},
		{"images", "Images and live update", imageBuiltins()},
		{"files", "Files, commands and data", fileBuiltins()},
		{"language", "Loading and messages", languageBuiltins()},
		{"os", "os and sys", osBuiltins()},
		{"config", "config", configBuiltins()},
		{"settings", "Settings", settingsBuiltins()},
		{"v1alpha1", "API objects", apiBuiltins()},
	}
})

// All returns every builtin.
func All() (all []*Builtin) {
	for _, family := range Families() {
		all = append(all, family.Builtins...)
	}
	return all
}

// Log takes what a Tiltfile prints.
type Log interface {
	io.Writer
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}

// Input is a Tiltfile and its surroundings.
type Input struct {
	// Path is absolute.
	Path string
	Args []string
	// MainPath is the main Tiltfile, if this is another. Only the main one is kept from production clusters.
	MainPath string
	// Subcommand is config.tilt_subcommand.
	Subcommand string
	// KubeContext and KubeNamespace override the kubeconfig's.
	KubeContext, KubeNamespace string
	// DefaultCluster names the LocalCluster that a running main Tiltfile has made the default.
	DefaultCluster string
	// LocalKubeconfig, if set, gives the path of a LocalCluster's kubeconfig, whether or not it exists.
	LocalKubeconfig func(cluster string) string

	Runner *process.Runner
	Repos  *extrepo.Cache
	Log    Log
	// Files receives every path that the evaluation depends on.
	Files *inputs.Set
	// Secrets, if set, hears of the values to scrub from logs as soon as they are known.
	Secrets func(...logs.Secret)
	// Timed, if set, hears of each call of a builtin.
	Timed  func(call string, took time.Duration)
	Limits lang.Limits
}

// evaluation is the state of one run of a Tiltfile.
type evaluation struct {
	Input
	ctx  context.Context
	in   *lang.Interp
	plan *plan.Plan

	kubeconfig func() (*kube.Config, error)
	// defaultCluster names the LocalCluster that stands in for the current context, as soon as that is known.
	defaultCluster  string
	allowedContexts []string
	yamlSeen        map[objectID]*manifest.Object
	secrets         []logs.Secret
	// mayKeepSecrets is true once a file that could turn scrubbing off has been read.
	mayKeepSecrets bool
	images         map[imageref.Ref]*plan.Image
	liveSteps      []*liveStep
	config         configState
	declared       map[objectKey]apis.Object
}

// Run evaluates the Tiltfile into p and, if that succeeds, calls finish. The functions in p
// work only until finish returns. The guard is what keeps Kubernetes resources from production.
func Run(ctx context.Context, input Input, kubeconfig func() (*kube.Config, error), p *plan.Plan, finish func(guard func(context string) error) error) error {
	e := &evaluation{
		Input: input, ctx: ctx, plan: p, kubeconfig: kubeconfig,
		yamlSeen: map[objectID]*manifest.Object{}, declared: map[objectKey]apis.Object{},
		images: map[imageref.Ref]*plan.Image{},
	}
	if input.MainPath != "" {
		p.Clusters.Default, e.defaultCluster = input.DefaultCluster, input.DefaultCluster
	}
	defer e.reportSecrets()
	e.in = &lang.Interp{
		Resolve: e.resolveModule, Read: e.readProgram, Timed: input.Timed, Limits: input.Limits,
		Print: func(line string) { e.Log.Infof("%s", line) },
	}
	e.in.Predeclared = lang.Bind(e.in, e, All())

	if err := e.readTiltignore(); err != nil {
		e.Files.Watch(input.Path)
		return err
	}
	return e.in.Run(ctx, input.Path, func() error {
		if err := e.checkStepsUsed(); err != nil {
			return err
		}
		if !e.config.ownsArgs {
			p.Enabled.Names = input.Args
		}
		return finish(e.guardDeploy)
	})
}

func (e *evaluation) mainPath() string {
	if e.MainPath != "" {
		return e.MainPath
	}
	return e.Path
}

func (e *evaluation) resolveModule(module string) (string, error) {
	if name, ok := strings.CutPrefix(module, "ext://"); ok {
		return e.resolveExtension(name)
	}
	path := e.in.Abs(module)
	if hostpath.IsDir(path) {
		return filepath.Join(path, "Tiltfile"), nil
	}
	return path, nil
}

func (e *evaluation) readProgram(path string) ([]byte, error) {
	text, err := e.Files.Program(path)
	e.plan.Programs = append(e.plan.Programs, path)
	e.checkEncoding(path, text)
	e.mayKeepSecrets = e.mayKeepSecrets || bytes.Contains(text, []byte("secret_settings"))
	if path == e.mainPath() && e.defaultCluster == "" {
		e.defaultCluster = foreseeDefaultCluster(path, text)
	}
	if errors.Is(err, fs.ErrNotExist) && path == e.Path {
		return nil, &usererr.Error{
			What: fmt.Sprintf("No Tiltfile found at %s", path),
			Next: "Run `joust init` to write one, or name another with --file.",
		}
	}
	return text, err
}

// warnf logs a warning that points at the running call.
func (e *evaluation) warnf(format string, args ...any) {
	e.Log.Warnf("%s: %s", e.in.Place(), fmt.Sprintf(format, args...))
}

// none is the arguments of a builtin that takes none.
type none struct{}

// oneOf checks an argument that is one of a few words, or empty.
func oneOf(argument, value string, allowed ...string) error {
	if err := oneOfWords(value, allowed...); err != nil {
		return fmt.Errorf("argument %q: %w", argument, err)
	}
	return nil
}

func oneOfWords(value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("got %q, want one of %s%s", value, strings.Join(allowed, ", "), usererr.DidYouMean(value, allowed))
}
