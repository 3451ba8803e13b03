package resource

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// shownFiles is how many changed files a status names.
const shownFiles = 20

// change gathers what asks for an update. The zero value is no change.
type change struct {
	since   time.Time
	reasons []joustv1.Reason
	details []string
	// files holds the changed paths, by the FileWatch that saw them.
	files map[string]map[string]struct{}
}

func (c *change) empty() bool { return len(c.reasons) == 0 }

func (c *change) has(reason joustv1.Reason) bool { return slices.Contains(c.reasons, reason) }

// only reports whether the change has no reasons but these.
func (c *change) only(reasons ...joustv1.Reason) bool {
	return !slices.ContainsFunc(c.reasons, func(r joustv1.Reason) bool { return !slices.Contains(reasons, r) })
}

func (c *change) add(reason joustv1.Reason, details ...string) {
	if c.empty() {
		c.since = time.Now()
	}
	if !c.has(reason) {
		c.reasons = append(c.reasons, reason)
	}
	for _, detail := range details {
		if !slices.Contains(c.details, detail) {
			c.details = append(c.details, detail)
		}
	}
}

func (c *change) addFiles(watch string, paths []string) {
	if c.files == nil {
		c.files = map[string]map[string]struct{}{}
	}
	if c.files[watch] == nil {
		c.files[watch] = map[string]struct{}{}
	}
	for _, path := range paths {
		c.files[watch][path] = struct{}{}
	}
}

// takeFiles adds the files of another change, and not its reasons.
func (c *change) takeFiles(other change) {
	for watch := range other.files {
		c.addFiles(watch, other.paths(watch))
	}
}

// merge adds all of an earlier change.
func (c *change) merge(earlier change) {
	for _, reason := range earlier.reasons {
		c.add(reason, earlier.details...)
	}
	c.takeFiles(earlier)
	if !earlier.empty() {
		c.since = earlier.since
	}
}

// paths returns the sorted files that these watches saw.
func (c *change) paths(watches ...string) []string {
	var paths []string
	for _, watch := range watches {
		paths = slices.AppendSeq(paths, maps.Keys(c.files[watch]))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (c *change) allPaths() []string { return c.paths(slices.Collect(maps.Keys(c.files))...) }

func (c *change) summary() joustv1.Change {
	paths := c.allPaths()
	return joustv1.Change{
		Since: metav1.NewMicroTime(c.since), Reasons: slices.Clone(c.reasons), Details: slices.Clone(c.details),
		Files: slices.Clone(paths[:min(len(paths), shownFiles)]), FileCount: int32(len(paths)),
	}
}
