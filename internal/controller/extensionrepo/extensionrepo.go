// Package extensionrepo fetches the repositories that ExtensionRepos name.
package extensionrepo

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/extrepo"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// New returns the controller. A repository that cannot be fetched is tried again, with back-off.
func New(env *controller.Env, repos *extrepo.Cache) *controller.Loop {
	return controller.NewLoop(env, 1, func(ctx context.Context, _ *controller.Pass, repo *tiltv1.ExtensionRepo) error {
		if repo == nil {
			return nil
		}
		checkout, err := repos.Get(ctx, repo.Spec.URL, repo.Spec.Ref)
		status := tiltv1.ExtensionRepoStatus{
			Path: checkout.Path, CheckoutRef: checkout.Commit, LastFetchedAt: metav1.NewTime(checkout.FetchedAt), StaleReason: checkout.Stale,
		}
		if err != nil {
			status.Error = err.Error()
		}
		store.SetStatus(env.Store, repo, func(o *tiltv1.ExtensionRepo) { o.Status = status })
		return err
	})
}
