package extrepo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/joust-dev/joust/internal/privatefile"
)

const addedFile = "extensions-v1.json"

// Run is an extension that runs as a Tiltfile of its own.
type Run struct {
	Path string   `json:"path"`
	Args []string `json:"args,omitempty"`
}

// Added returns by name the extensions that were added to a project's daemons
// through the API, of which its Tiltfile says nothing.
func Added(stateDir string) (map[string]Run, error) {
	added, path := map[string]Run{}, filepath.Join(stateDir, addedFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return added, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &added)
	}
	if err == nil && added == nil {
		err = errors.New("it holds null")
	}
	if err != nil {
		return map[string]Run{}, fmt.Errorf("%s cannot be read, so the extensions of `joust create ext` are not known: %w", path, err)
	}
	return added, nil
}

// SetAdded records an extension for Added, or with nil forgets it.
func SetAdded(stateDir, name string, run *Run) error {
	added, _ := Added(stateDir) // a damaged record is replaced
	if _, known := added[name]; stateDir == "" || run == nil && !known {
		return nil
	}
	if delete(added, name); run != nil {
		added[name] = *run
	}
	data, err := json.Marshal(added)
	if err != nil {
		return err
	}
	return privatefile.Write(filepath.Join(stateDir, addedFile), data)
}
