// Package extension finds each Extension's file, and runs it as a Tiltfile of its own
// unless ext:// has loaded it into another.
package extension

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// New returns the controller.
func New(env *controller.Env) *controller.Loop {
	return controller.NewLoop(env, 1, func(_ context.Context, pass *controller.Pass, ext *tiltv1.Extension) error {
		if ext == nil {
			remember(env, pass.Name, nil)
			return nil
		}
		path, err := locate(pass, ext)
		if err == nil && path != "" {
			if metav1.GetControllerOf(ext) == nil && !controller.Managed(ext) {
				remember(env, ext.Name, &extrepo.Run{Path: path, Args: ext.Spec.Args})
			}
			err = env.Store.SetChildren(ext, tiltfiles(ext, path)...)
		}
		// The path comes after the Tiltfile, so that `ci` never sees a gap with nothing to wait for.
		status := tiltv1.ExtensionStatus{Path: path}
		if err != nil {
			status = tiltv1.ExtensionStatus{Error: err.Error()}
		}
		store.SetStatus(env.Store, ext, func(o *tiltv1.Extension) { o.Status = status })
		return err
	})
}

// remember tells `joust down`, which has only the Tiltfile to go by, of an extension that came through the API.
func remember(env *controller.Env, name string, run *extrepo.Run) {
	if err := extrepo.SetAdded(env.StateDir, name, run); err != nil {
		env.Log().Warnf("`joust down` will not know the state of the extension %s: %v", name, err)
	}
}

// locate returns "" while the repository is being fetched.
func locate(r store.Reader, ext *tiltv1.Extension) (string, error) {
	switch repo := store.Get[tiltv1.ExtensionRepo](r, ext.Spec.RepoName); {
	case repo == nil:
		return "", fmt.Errorf("there is no ExtensionRepo %q. Declare it with v1alpha1.extension_repo", ext.Spec.RepoName)
	case repo.Status.Error != "":
		return "", errors.New(repo.Status.Error)
	case repo.Status.Path == "":
		return "", nil
	default:
		return extrepo.Checkout{Path: repo.Status.Path}.Tiltfile(repo.Spec.GitSubpath, ext.Spec.RepoPath)
	}
}

func tiltfiles(ext *tiltv1.Extension, path string) []apis.Object {
	if controller.Managed(ext) {
		return nil
	}
	label := "extension." + ext.Name
	return []apis.Object{&tiltv1.Tiltfile{
		ObjectMeta: metav1.ObjectMeta{Name: ext.Name, Annotations: map[string]string{tiltv1.AnnotationResource: ext.Name}},
		Spec:       tiltv1.TiltfileSpec{Path: path, Args: ext.Spec.Args, Labels: map[string]string{label: label}},
	}}
}
