package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
	// Folders nearer the top, such as /tmp and /home/me, are busy and are not
	// renamed. They are watched only if they directly hold a root or a link.
	minAnchorDepth = 3
)

type subscription struct {
	name   string
	spec   Spec
	batch  batch
	warned map[string]bool
	stale  bool // its folders or links have changed since the last refresh
	reach
}

// reach is all that a subscription's spec leads to at one moment.
type reach struct {
	roots  map[string]*root // by name
	pivots map[string]bool
	// held is true for folders inside a root, and false for those on the way to one.
	held map[*folder]bool
}

// survey works out a subscription's reach, reading only folders that the tree lacks.
type survey struct {
	w      *Watcher
	sub    *subscription
	before reach
	// announce reports what has come into reach. It is off for a new spec.
	announce bool
	reals    map[string]bool // of the roots
	above    map[string]bool // the folders above the roots
	links    []*root         // found inside the roots and not yet followed
}

func (w *Watcher) refresh(s *subscription, announce bool) {
	v := survey{w: w, sub: s, before: s.reach, announce: announce, reals: map[string]bool{}, above: map[string]bool{}}
	w.disconnectRoutes(s)
	s.reach = reach{roots: map[string]*root{}, pivots: map[string]bool{}, held: map[*folder]bool{}}
	s.stale = false
	for _, path := range s.spec.Paths {
		r := &root{sub: s, name: filepath.Clean(path)}
		r.real, r.kind = v.resolve(r.name)
		v.addRoot(r)
	}
	for len(v.links) > 0 {
		links := v.links
		v.links = nil
		slices.SortFunc(links, func(a, b *root) int { return strings.Compare(a.name, b.name) })
		for _, r := range links {
			if r.real, r.kind = v.resolve(r.real); v.leadsElsewhere(r.real) {
				v.addRoot(r)
			}
		}
	}
	w.connectRoutes(s)
	for f := range v.before.held {
		if f.holds--; f.holds == 0 {
			w.forget(f)
		}
	}
}

// leadsElsewhere is false for a link's target that is watched already, and for
// one above a root: following that would loop, and take in the build's output.
func (v *survey) leadsElsewhere(target string) bool {
	for path := range selfAndParents(target) {
		if v.reals[path] {
			return false
		}
	}
	return !v.above[target]
}

func (v *survey) addRoot(r *root) {
	if v.sub.roots[r.name] != nil {
		return
	}
	v.sub.roots[r.name], v.reals[r.real] = r, true
	for path := range selfAndParents(r.real) {
		v.above[path] = true
	}
	// A file that came or went in place has had its own event, and a folder's files speak for it.
	if old := v.before.roots[r.name]; old != nil && old.real != r.real {
		v.found(r.name)
	} else if old != nil && r.kind == plainFile {
		if _, wasHeld := v.before.held[v.w.folders[filepath.Dir(r.real)]]; !wasHeld {
			v.found(r.name)
		}
	}
	if r.kind == directory && v.sub.enters(r.name) {
		v.walk(r)
	}
}

func (v *survey) found(name string) {
	if v.announce {
		v.w.note(v.sub, name, fate{}, time.Now())
	}
}

// walk goes down a root level by level, since each level's folders are read in parallel.
func (v *survey) walk(r *root) {
	for level := []string{r.real}; len(level) > 0; {
		v.w.load(level)
		var below []string
		for _, path := range level {
			if f := v.w.folders[path]; f != nil {
				below = v.visit(r, f, below)
			}
		}
		level = below
	}
}

// visit holds a folder inside a root and appends the folders to enter from it.
func (v *survey) visit(r *root, f *folder, below []string) []string {
	v.hold(f, true)
	if f.unreadable != nil {
		v.warn("unreadable", fmt.Sprintf("Changes in a folder cannot be seen: %v. Make it readable, or ignore it.", f.unreadable))
	}
	isNew := v.announce && !v.before.held[f]
	if isNew && len(f.entries) == 0 {
		v.found(r.nameFor(f.path))
	}
	for name, e := range f.entries {
		if e.kind == plainFile && !isNew {
			continue
		}
		path := filepath.Join(f.path, name)
		if e.kind != directory && isNew {
			v.found(r.nameFor(path))
		}
		if e.kind == directory && v.sub.enters(r.nameFor(path)) {
			below = append(below, path)
		}
		if e.kind == link && v.sub.spec.FollowLinks && v.sub.enters(r.nameFor(path)) && v.sub.wants(r.nameFor(path)) {
			v.links = append(v.links, &root{sub: v.sub, name: r.nameFor(path), real: path})
		}
	}
	return below
}

func (v *survey) hold(f *folder, inside bool) {
	wasInside, held := v.sub.held[f]
	if !held {
		f.holds++
	}
	v.sub.held[f] = inside || wasInside
	if f.unnotified != nil && !v.sub.warned["polled"] {
		v.warn("polled", pollingAdvice(f.unnotified))
	}
}

func (v *survey) warn(topic, message string) {
	if message != "" && !v.sub.warned[topic] {
		v.sub.warned[topic] = true
		v.w.options.Warn(v.sub.name, message)
	}
}

// resolve follows the links in path as far as it exists, watching each step
// before it looks at it, so that any later change of the answer is noticed.
func (v *survey) resolve(path string) (string, kind) {
	at, rest := splitPath(path)
	for links := 0; len(rest) > 0; {
		step := filepath.Join(at, rest[0])
		rest = rest[1:]
		v.sub.pivots[step] = true
		if len(rest) == 0 || strings.Count(at, separator) >= minAnchorDepth || kindAt(step) != directory {
			v.w.load([]string{at})
			if f := v.w.folders[at]; f != nil {
				v.hold(f, false)
			}
		}
		switch k := kindAt(step); {
		case k == directory:
			at = step
		case k == link && links < maxLinks:
			links++
			target, _ := os.Readlink(step) // if it has just gone, its event brings another survey
			if filepath.IsAbs(target) {
				at = filepath.VolumeName(target) + separator
			}
			_, steps := splitPath(target)
			rest = append(steps, rest...)
		case len(rest) == 0:
			return step, k
		default:
			return filepath.Join(step, filepath.Join(rest...)), absent
		}
	}
	return at, directory
}

func splitPath(path string) (top string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + separator, strings.FieldsFunc(path[len(volume):], func(r rune) bool { return r == '/' || r == filepath.Separator })
}

func kindAt(path string) kind {
	info, err := os.Lstat(path)
	if err != nil {
		return absent
	}
	return kindOf(info.Mode())
}
