package process

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// environment holds the variables that commands inherit. It never changes the
// daemon's own, so evaluating a Tiltfile has no effect on the rest of the process.
type environment struct {
	mu       sync.RWMutex
	user     map[string]string // the daemon's, as os.putenv has changed them
	defaults map[string]string // yield to user
	forced   map[string]string // beat user
	aliasDir func() string
}

func (e *environment) init(color bool) {
	e.user, e.forced = map[string]string{}, map[string]string{}
	setAll(e.user, os.Environ())
	e.defaults = map[string]string{"TILT_DISABLE_ANALYTICS": "1", "PYTHONUNBUFFERED": "1", "LINES": "24", "COLUMNS": "80"}
	if color {
		e.defaults["FORCE_COLOR"] = "1"
	}
	e.aliasDir = sync.OnceValue(makeAliasDir)
}

// LookupEnv reads a variable as the Tiltfile sees it.
func (e *environment) LookupEnv(name string) (string, bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	value, ok := e.user[canonical(name)]
	return value, ok
}

// Environ returns the sorted NAME=VALUE pairs that the Tiltfile sees.
func (e *environment) Environ() []string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return pairs(e.user)
}

// Setenv sets a variable for all later commands.
func (e *environment) Setenv(name, value string) error {
	if name == "" || strings.ContainsAny(name, "=\x00") {
		return fmt.Errorf("%q is not a valid name for an environment variable", name)
	}
	if strings.Contains(value, "\x00") {
		return fmt.Errorf("the value of environment variable %s contains a NUL byte", name)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.user[canonical(name)] = value
	return nil
}

// Unsetenv removes a variable for all later commands.
func (e *environment) Unsetenv(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.user, canonical(name))
}

// SetAddress tells commands where this daemon listens, whatever they would
// have inherited, so that a script's `tilt` never reaches another daemon.
func (e *environment) SetAddress(host string, port int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, prefix := range []string{"TILT_", "JOUST_"} {
		e.forced[prefix+"HOST"], e.forced[prefix+"PORT"] = host, strconv.Itoa(port)
	}
}

// SetKubeconfig overrides KUBECONFIG for all later commands; "" ends the override.
func (e *environment) SetKubeconfig(path string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.forced["KUBECONFIG"] = path; path == "" {
		delete(e.forced, "KUBECONFIG")
	}
}

// CommandEnv returns the whole environment of a command whose own variables are given.
func (e *environment) CommandEnv(own []string) []string { return pairs(e.merged(own)) }

func (e *environment) merged(own []string) map[string]string {
	e.mu.RLock()
	vars := maps.Clone(e.user)
	for name, value := range e.defaults {
		if _, ok := vars[name]; !ok {
			vars[name] = value
		}
	}
	maps.Copy(vars, e.forced)
	e.mu.RUnlock()
	for _, pair := range own {
		// The JOUST_ twin would beat a command's own TILT_PORT or TILT_HOST.
		if name, _, _ := strings.Cut(pair, "="); name == "TILT_PORT" || name == "TILT_HOST" {
			delete(vars, "JOUST_"+strings.TrimPrefix(name, "TILT_"))
		}
	}
	setAll(vars, own)
	if dir := e.aliasDir(); dir != "" {
		vars["PATH"] = strings.TrimSuffix(dir+string(os.PathListSeparator)+vars["PATH"], string(os.PathListSeparator))
	}
	return vars
}

func setAll(vars map[string]string, pairs []string) {
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			vars[canonical(name)] = value
		}
	}
}

func pairs(vars map[string]string) []string {
	list := make([]string, 0, len(vars))
	for name, value := range vars {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

func canonical(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// makeAliasDir returns a folder in which `tilt` and `joust` are this binary, or
// "" if nowhere is writable. It is keyed by the binary's path, so daemons share it.
func makeAliasDir() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	if cache, err := os.UserCacheDir(); err == nil {
		sum := sha256.Sum256([]byte(self))
		dir := filepath.Join(cache, "joust", "bin", fmt.Sprintf("%x", sum[:6]))
		if linkAliases(dir, self) == nil {
			return dir
		}
	}
	if dir, err := os.MkdirTemp("", "joust-bin-"); err == nil && linkAliases(dir, self) == nil {
		return dir
	}
	return ""
}

func linkAliases(dir, self string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, name := range []string{"tilt", "joust"} {
		if err := linkProgram(self, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// LookPath finds a program on the PATH that commands get.
func (e *environment) LookPath(name string) (string, error) {
	return lookPath(name, "", e.merged(nil)["PATH"])
}

// lookPath is exec.LookPath with the command's folder and PATH in place of the daemon's.
func lookPath(name, dir, searchPath string) (string, error) {
	inDir := func(path string) string {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(dir, path))
		}
		return path
	}
	if filepath.Base(name) != name {
		return exec.LookPath(inDir(name))
	}
	for _, folder := range filepath.SplitList(searchPath) {
		if path, err := exec.LookPath(inDir(filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
