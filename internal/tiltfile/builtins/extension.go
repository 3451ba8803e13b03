package builtins

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// resolveExtension returns the file behind ext://name, and declares the objects that lead to it.
func (e *evaluation) resolveExtension(name string) (string, error) {
	ext := declared[tiltv1.Extension](e, tiltv1.SanitizeName(name))
	if ext == nil {
		ext = &tiltv1.Extension{ObjectMeta: metav1.ObjectMeta{Name: tiltv1.SanitizeName(name)}, Spec: e.locateExtension(name)}
		if err := e.declare(ext); err != nil {
			return "", err
		}
	}
	// Without the mark, its controller would run it a second time, as a Tiltfile of its own.
	metav1.SetMetaDataAnnotation(&ext.ObjectMeta, tiltv1.AnnotationManagedBy, "tiltfile.loader")

	repo := declared[tiltv1.ExtensionRepo](e, ext.Spec.RepoName)
	if repo == nil {
		if ext.Spec.RepoName != tiltv1.DefaultRepoName {
			return "", fmt.Errorf("its repository %q is not declared. Call v1alpha1.extension_repo first", ext.Spec.RepoName)
		}
		repo = &tiltv1.ExtensionRepo{ObjectMeta: metav1.ObjectMeta{Name: tiltv1.DefaultRepoName}, Spec: tiltv1.ExtensionRepoSpec{URL: extrepo.DefaultURL}}
		if err := e.declare(repo); err != nil {
			return "", err
		}
	}
	var checkout extrepo.Checkout
	var err error
	e.in.Waiting(func() { checkout, err = e.Repos.Get(e.ctx, repo.Spec.URL, repo.Spec.Ref) })
	if err != nil {
		return "", err
	}
	return checkout.Tiltfile(repo.Spec.GitSubpath, ext.Spec.RepoPath)
}

func (e *evaluation) locateExtension(name string) tiltv1.ExtensionSpec {
	for _, obj := range e.plan.Objects {
		if repo, ok := obj.(*tiltv1.ExtensionRepo); ok && repo.Spec.LoadHost != "" {
			if path, ok := strings.CutPrefix(name, repo.Spec.LoadHost+"/"); ok {
				return tiltv1.ExtensionSpec{RepoName: repo.Name, RepoPath: path}
			}
		}
	}
	return tiltv1.ExtensionSpec{RepoName: tiltv1.DefaultRepoName, RepoPath: name}
}

// declared returns the object of kind T that the Tiltfile has declared under that name, or nil.
func declared[T any](e *evaluation, name string) *T {
	obj, _ := any(e.declared[objectKey{apis.KindFor[T](), name}]).(*T)
	return obj
}
