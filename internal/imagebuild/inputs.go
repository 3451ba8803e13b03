package imagebuild

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/joust-dev/joust/internal/buildcontext"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/ignore"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Sources are the files that a build reads.
type Sources struct {
	Paths   []string
	Ignores []tiltv1.IgnoreDef
}

// Scan lists the sources, reusing the hashes in known.
func (s Sources) Scan(ctx context.Context, known buildcontext.Files) (buildcontext.Files, error) {
	matcher, err := controller.Ignores(s.Ignores)
	if err != nil {
		return nil, err
	}
	files, err := buildcontext.Scan(ctx, s.Paths, matcher, known)
	if err != nil {
		return nil, fmt.Errorf("cannot read the image's files: %w", err)
	}
	return files, nil
}

// Changed lists the files whose content differs. Editors' temporary files do not count, as they do not for watches.
func Changed(before, after buildcontext.Files) []string {
	return slices.DeleteFunc(buildcontext.Changed(before, after), ignore.IsEditorLitter)
}

// Digest hashes values that JSON can hold.
func Digest(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(err) // only a bug passes anything else
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// lag reports whether an image built from the files before can serve for the
// files now, and which of them live update must then bring to its containers.
func lag(before, now buildcontext.Files, syncable func([]string) bool) (behind []string, usable bool) {
	behind = Changed(before, now)
	if syncable == nil {
		return nil, len(behind) == 0
	}
	if len(behind) > 0 && !syncable(behind) {
		return nil, false
	}
	// A file that is back at the image's content may have been synced in between.
	return slices.DeleteFunc(buildcontext.Touched(before, now), func(path string) bool {
		return ignore.IsEditorLitter(path) || !syncable([]string{path})
	}), true
}
