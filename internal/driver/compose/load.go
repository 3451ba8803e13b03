package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
)

// Loader reads projects as Compose will.
type Loader struct {
	// Environ holds the NAME=VALUE pairs that Compose will get.
	Environ []string
	// Read reads a file. It is called for each one that the project depends on, missing ones too.
	Read func(path string) ([]byte, error)
}

// silenceLibraries keeps compose-go's remarks off our terminal. Compose repeats them in each service's log.
var silenceLibraries = sync.OnceFunc(func() { logrus.SetOutput(io.Discard) })

// Load resolves a project. If p has no name, the result has the one that Compose would choose.
func (l Loader) Load(ctx context.Context, p Project) (*types.Project, error) {
	silenceLibraries()
	env, err := l.environment(p)
	if err != nil {
		return nil, err
	}
	details := types.ConfigDetails{WorkingDir: p.ProjectPath, Environment: env}
	for _, path := range p.ConfigPaths {
		content, err := l.Read(path)
		if err != nil {
			return nil, err
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: path, Content: content})
	}
	if p.YAML != "" {
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: "inline YAML", Content: []byte(p.YAML)})
	}
	profiles := p.Profiles
	if len(profiles) == 0 {
		profiles = strings.FieldsFunc(env["COMPOSE_PROFILES"], func(r rune) bool { return r == ',' || r == ' ' })
	}
	project, err := loader.LoadWithContext(ctx, details, loader.WithProfiles(profiles), func(o *loader.Options) {
		name := cmp.Or(p.Name, env["COMPOSE_PROJECT_NAME"])
		o.SetProjectName(cmp.Or(name, loader.NormalizeProjectName(filepath.Base(p.ProjectPath))), name != "")
		o.Listeners = append(o.Listeners, func(_ string, reference map[string]any) { l.noteReferences(p.ProjectPath, reference) })
		o.SkipResolveEnvironment = true // until the env files have been noted
	})
	if err != nil {
		return nil, explainLoad(err, details.ConfigFiles)
	}
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		for _, file := range project.Services[name].EnvFiles {
			if err := l.checkEnvFile(file.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return project.WithServicesEnvironmentResolved(true)
}

// explainLoad names the files where the library does not.
func explainLoad(err error, files []types.ConfigFile) error {
	var names []string
	for _, file := range files {
		if strings.Contains(err.Error(), file.Filename) {
			return err
		}
		names = append(names, file.Filename)
	}
	failure := &usererr.Error{What: strings.Join(names, " with "), Cause: err}
	if strings.Contains(err.Error(), "top-level object must be a mapping") {
		failure.Next = "Compose does not accept an empty document: look for a stray `---`."
	}
	return failure
}

// environment is what the project's variables expand from.
func (l Loader) environment(p Project) (types.Mapping, error) {
	file := cmp.Or(p.EnvFile, filepath.Join(p.ProjectPath, ".env"))
	var files []string
	if p.EnvFile != "" {
		files = []string{file}
	}
	// A folder named .env is often a Python environment, and Compose passes over it too.
	if err := l.checkEnvFile(file); err != nil && (p.EnvFile != "" || errors.Is(err, errUnreadable)) {
		return nil, err
	}
	options, err := cli.NewProjectOptions(nil,
		cli.WithWorkingDirectory(p.ProjectPath), cli.WithEnv(l.Environ), cli.WithEnvFiles(files...), cli.WithDotEnv)
	if err != nil {
		return nil, err
	}
	return options.Environment, nil
}

var errUnreadable = errors.New("else Compose cannot read it")

func (l Loader) checkEnvFile(path string) error {
	content, err := l.Read(path)
	if odd := textfile.CheckPlain(content); odd != nil {
		return fmt.Errorf("%s: %w, or %w", path, odd, errUnreadable)
	}
	return err
}

// noteReferences reads the files that an include or extends names, only so that Read hears of them.
func (l Loader) noteReferences(dir string, reference map[string]any) {
	paths, _ := reference["path"].(types.StringList)
	if file, ok := reference["file"].(string); ok {
		paths = types.StringList{file}
	}
	if from, ok := reference["workingdir"].(string); ok {
		dir = hostpath.Resolve(dir, from)
	}
	for _, path := range paths {
		_, _ = l.Read(hostpath.Resolve(dir, path)) // the library reports a file that cannot be read
	}
}
