// Package xdg finds joust's folders and settings in the environment.
package xdg

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
)

// Setting returns $JOUST_NAME, else $TILT_NAME.
func Setting(name string) string { return cmp.Or(os.Getenv("JOUST_"+name), os.Getenv("TILT_"+name)) }

// StateDir holds what outlives a daemon. It may not exist yet.
func StateDir() string { return dir("XDG_STATE_HOME", ".local", "state") }

// CacheDir holds what can be made again. It may not exist yet.
func CacheDir() string { return dir("XDG_CACHE_HOME", ".cache") }

// ProjectDir is the folder in StateDir for the Tiltfile at that absolute path.
func ProjectDir(tiltfile string) string {
	sum := sha256.Sum256([]byte(tiltfile))
	return filepath.Join(StateDir(), "projects", hex.EncodeToString(sum[:8]))
}

// ProjectDirs lists the ProjectDir of every project that has one.
func ProjectDirs() (dirs []string) {
	projects := filepath.Join(StateDir(), "projects")
	entries, _ := os.ReadDir(projects) // there may be none yet
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(projects, entry.Name()))
	}
	return dirs
}

func dir(variable string, underHome ...string) string {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			home = os.TempDir()
		}
		base = filepath.Join(home, filepath.Join(underHome...))
	}
	return filepath.Join(base, "joust")
}
