package manifest

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/joust-dev/joust/internal/imageref"
)

// Locator says where the objects that it selects name an image.
type Locator struct {
	Selector Selector
	Path     string // kubectl's JSONPath, such as {.spec.image}
	// With RepoField set, Path leads to a mapping that holds the name and tag apart.
	RepoField, TagField string
}

// Validate reports a Path that is not JSONPath.
func (l Locator) Validate() error {
	_, err := l.compile()
	return err
}

func (l Locator) compile() (*jsonpath.JSONPath, error) {
	path := jsonpath.New("image").AllowMissingKeys(true)
	if err := path.Parse(l.Path); err != nil {
		return nil, fmt.Errorf("%q is not a JSONPath: %w", l.Path, err)
	}
	return path, nil
}

func (l Locator) find(o *Object) ([]any, error) {
	path, err := l.compile()
	if err != nil {
		return nil, err
	}
	results, err := path.FindResults(o.Object)
	if err != nil {
		return nil, fmt.Errorf("%s: looking for an image at %s in %s: %w", o.Place(), l.Path, o, err)
	}
	var values []any
	for _, value := range slices.Concat(results...) {
		if value.IsValid() && value.Interface() != nil {
			values = append(values, value.Interface())
		}
	}
	return values, nil
}

// slot is a place in an object that holds an image reference.
type slot struct {
	image     string
	set       func(image string)
	container fields // set for a container's own image
	inEnv     bool
}

func fieldSlot(m fields, key string) slot {
	return slot{image: stringAt(m, key), set: func(image string) { m[key] = image }}
}

func (l Locator) slots(o *Object) ([]slot, error) {
	values, err := l.find(o)
	if err != nil {
		return nil, err
	}
	var slots []slot
	for _, value := range values {
		m, isMap := value.(fields)
		_, isString := value.(string)
		switch {
		case l.RepoField != "" && isMap:
			slots = append(slots, l.splitSlot(m))
		case l.RepoField != "":
			return nil, fmt.Errorf("%s: %s in %s must be a mapping with the field %q", o.Place(), l.Path, o, l.RepoField)
		case !isString:
			return nil, fmt.Errorf("%s: %s in %s must be a string that names an image", o.Place(), l.Path, o)
		}
	}
	if l.RepoField != "" {
		return slots, nil
	}
	// JSONPath gives values, not places. A string is the place if a mark put there is found.
	const mark = "\x00mark"
	for _, s := range stringSlots(nil, o.Object) {
		if !slices.Contains(values, any(s.image)) {
			continue
		}
		s.set(mark)
		marked, _ := l.find(o)
		s.set(s.image)
		if slices.Contains(marked, any(mark)) {
			slots = append(slots, s)
		}
	}
	return slots, nil
}

func (l Locator) splitSlot(m fields) slot {
	image := stringAt(m, l.RepoField)
	if tag := m[l.TagField]; tag != nil && tag != "" {
		image += fmt.Sprint(":", tag)
	}
	return slot{image: image, set: func(image string) {
		name := strings.LastIndex(image, "/") + 1
		repo, tag, _ := strings.Cut(image[name:], ":")
		m[l.RepoField], m[l.TagField] = image[:name]+repo, tag
	}}
}

func stringSlots(slots []slot, value any) []slot {
	switch v := value.(type) {
	case fields:
		for key, item := range v {
			if _, ok := item.(string); ok {
				slots = append(slots, fieldSlot(v, key))
			}
			slots = stringSlots(slots, item)
		}
	case []any:
		for i, item := range v {
			if s, ok := item.(string); ok {
				slots = append(slots, slot{image: s, set: func(image string) { v[i] = image }})
			}
			slots = stringSlots(slots, item)
		}
	}
	return slots
}

func (o *Object) imageSlots(locators []Locator) ([]slot, error) {
	var slots []slot
	for _, c := range o.containers() {
		s := fieldSlot(c, "image")
		s.container = c
		slots = append(slots, s)
		for _, env := range mapsAt(c, "env") {
			s := fieldSlot(env, "value")
			s.inEnv = true
			slots = append(slots, s)
		}
	}
	for _, volume := range mapsAt(o.podSpec(), "volumes") {
		slots = append(slots, fieldSlot(mapAt(volume, "image"), "reference"))
	}
	for _, l := range locators {
		if l.Selector.Matches(o) {
			located, err := l.slots(o)
			if err != nil {
				return nil, err
			}
			slots = append(slots, located...)
		}
	}
	return slices.DeleteFunc(slots, func(s slot) bool { return s.image == "" }), nil
}

// Images lists, as written, the images of o's containers and image volumes,
// those where a locator points, and the environment values that inEnv selects.
func (o *Object) Images(locators []Locator, inEnv []imageref.Selector) ([]string, error) {
	slots, err := o.imageSlots(locators)
	if err != nil {
		return nil, err
	}
	var images []string
	for _, s := range slots {
		if !s.inEnv || slices.ContainsFunc(inEnv, func(sel imageref.Selector) bool { return sel.MatchesString(s.image) }) {
			images = append(images, s.image)
		}
	}
	return images, nil
}
