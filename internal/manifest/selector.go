package manifest

import (
	"fmt"
	"regexp"
)

// Selector picks objects by unanchored, case-insensitive regular expressions.
// The zero Selector matches everything.
type Selector struct {
	patterns [4]*regexp.Regexp // apiVersion, kind, name, namespace; nil matches all
}

// NewSelector compiles a selector. An empty pattern matches everything.
func NewSelector(apiVersion, kind, name, namespace string) (Selector, error) {
	var s Selector
	for i, pattern := range []string{apiVersion, kind, name, namespace} {
		if pattern == "" {
			continue
		}
		var err error
		if s.patterns[i], err = regexp.Compile("(?i)" + pattern); err != nil {
			field := [...]string{"apiVersion", "kind", "name", "namespace"}[i]
			return Selector{}, fmt.Errorf("the %s %q is not a regular expression: %w", field, pattern, err)
		}
	}
	return s, nil
}

// Matches reports whether o is selected. A missing namespace reads "default".
func (s Selector) Matches(o *Object) bool {
	values := [...]string{o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetNamespace()}
	if values[3] == "" {
		values[3] = "default"
	}
	for i, pattern := range s.patterns {
		if pattern != nil && !pattern.MatchString(values[i]) {
			return false
		}
	}
	return true
}

// HasLabels reports whether o carries every one of labels.
func (o *Object) HasLabels(labels map[string]string) bool {
	own := mapAt(o.Object, "metadata", "labels")
	for key, value := range labels {
		if own[key] != value {
			return false
		}
	}
	return true
}
