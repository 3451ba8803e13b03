// Package imageref parses image references as Docker does, matches them
// against the images that a Tiltfile builds, and renames them for a registry.
// It touches nothing outside the process.
package imageref

import (
	_ "crypto/sha256" // references with digests parse only when their hash is linked in
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// Ref is a normalised image reference: "web" is "docker.io/library/web".
// Refs are comparable.
type Ref struct {
	Name   string // host and path
	Tag    string
	Digest string
}

// Parse normalises s. It adds no default tag.
func Parse(s string) (Ref, error) {
	named, err := reference.ParseNormalizedNamed(s)
	if err != nil {
		return Ref{}, fmt.Errorf("invalid image name %q: %w", s, err)
	}
	ref := Ref{Name: named.Name()}
	if tagged, ok := named.(reference.Tagged); ok {
		ref.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		ref.Digest = digested.Digest().String()
	}
	return ref, nil
}

// Host is the registry that holds the image.
func (r Ref) Host() string {
	host, _, _ := strings.Cut(r.Name, "/")
	return host
}

// Path is the name without the host, such as "library/web".
func (r Ref) Path() string {
	_, path, _ := strings.Cut(r.Name, "/")
	return path
}

// FamiliarName is the name as people write it, without Docker Hub's prefix.
func (r Ref) FamiliarName() string {
	path, onHub := strings.CutPrefix(r.Name, "docker.io/")
	if !onHub {
		return r.Name
	}
	if short, ok := strings.CutPrefix(path, "library/"); ok && !strings.Contains(short, "/") {
		return short
	}
	return path
}

// String is the whole reference as people write it, such as "web:v1".
func (r Ref) String() string { return r.FamiliarName() + r.suffix() }

// Full is the whole reference with its host, such as "docker.io/library/web:v1".
func (r Ref) Full() string { return r.Name + r.suffix() }

func (r Ref) suffix() string {
	var s string
	if r.Tag != "" {
		s = ":" + r.Tag
	}
	if r.Digest != "" {
		s += "@" + r.Digest
	}
	return s
}

// WithTag returns the same name with this tag and no digest.
func (r Ref) WithTag(tag string) Ref { return Ref{Name: r.Name, Tag: tag} }

// Selector picks the references that a build replaces.
type Selector struct {
	Ref Ref
	// Exact demands the same tag and digest. Otherwise the name is enough.
	Exact bool
}

// NewSelector reads an ImageMap's selector. One with a tag or digest is always exact.
func NewSelector(selector string, exact bool) (Selector, error) {
	ref, err := Parse(selector)
	if err != nil {
		return Selector{}, err
	}
	return Selector{Ref: ref, Exact: exact || ref.suffix() != ""}, nil
}

// Matches reports whether the selector picks ref.
func (s Selector) Matches(ref Ref) bool {
	if s.Exact {
		return s.Ref == ref
	}
	return s.Ref.Name == ref.Name
}

// MatchesString is Matches for text that may not be a reference at all.
func (s Selector) MatchesString(text string) bool {
	// Most texts, such as environment values, fail this test before the costly parse.
	if !strings.Contains(text, s.Ref.Name[strings.LastIndexByte(s.Ref.Name, '/')+1:]) {
		return false
	}
	ref, err := Parse(text)
	return err == nil && s.Matches(ref)
}

// TagPrefix starts every tag that is made from an image's ID.
const TagPrefix = "tilt-"

// ContentTag is the tag of the image with this ID ("sha256:...").
func ContentTag(imageID string) string {
	hex := imageID[strings.IndexByte(imageID, ':')+1:]
	return TagPrefix + hex[:min(len(hex), 16)]
}
