// Package isolate rewrites what a Tiltfile declares so that several checkouts
// of it can run at once: each gets its own namespace, Compose projects and
// local ports. Built images need no rewriting, as their tags follow their content.
package isolate

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const maxFolderName = 30

// Suffix tells the checkout with that Tiltfile from any other.
func Suffix(tiltfile string) string {
	sum := sha256.Sum256([]byte(tiltfile))
	return fmt.Sprintf("%x", sum[:4])
}

// Namespace is the checkout's Kubernetes namespace.
func Namespace(tiltfile string) string {
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(filepath.Dir(tiltfile))),
		func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	folder := strings.Join(words, "-")
	folder = strings.TrimRight(folder[:min(len(folder), maxFolderName)], "-")
	return strings.TrimSuffix("joust-"+folder, "-") + "-" + Suffix(tiltfile)
}

// Checkout is all that Rewrite needs to know.
type Checkout struct {
	// GatewayPort, if set, is moved in place.
	GatewayPort       *int32
	Suffix, Namespace string
	// Port returns the checkout's port in place of a declared one, the same each time.
	Port func(declared int) (int, error)
	// LoadCompose resolves a project as Compose would.
	LoadCompose func(tiltv1.DockerComposeProject) (*types.Project, error)
	// Removing means that the objects are about to be deleted, not applied.
	Removing bool
	// Warnf names what stays shared with other checkouts.
	Warnf func(format string, args ...any)
}

// rewrite is one run of Rewrite.
type rewrite struct {
	Checkout
	objects []apis.Object
	// moved maps the declared ports that this checkout listens on to its own.
	moved map[int]int
}

// Rewrite changes objects in place. They must not be in a store yet.
func Rewrite(checkout Checkout, objects []apis.Object) error {
	r := &rewrite{Checkout: checkout, objects: objects, moved: map[int]int{}}
	for _, step := range []func() error{r.kubernetes, r.compose, r.listeners} {
		if err := step(); err != nil {
			return fmt.Errorf("--isolate: %w", err)
		}
	}
	r.references()
	r.warnOfFixedTags()
	return nil
}

func objectsOf[T any](r *rewrite) (found []*T) {
	for _, obj := range r.objects {
		if typed, ok := any(obj).(*T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// servers returns the resources with a serve_cmd.
func (r *rewrite) servers() (found []*joustv1.Resource) {
	for _, resource := range objectsOf[joustv1.Resource](r) {
		if resource.Spec.Serve != nil {
			found = append(found, resource)
		}
	}
	return found
}

// warnOfFixedTags leaves those tags alone, because a script may spell them out.
func (r *rewrite) warnOfFixedTags() {
	for _, image := range objectsOf[tiltv1.CmdImage](r) {
		if image.Spec.OutputTag != "" {
			r.Warnf("The custom_build of %s has the fixed tag %q, which all checkouts share. Use $EXPECTED_REF and no tag.",
				image.Spec.Ref, image.Spec.OutputTag)
		}
	}
}
