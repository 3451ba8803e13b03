package tiltfile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// errNoResources also keeps a project running while an editor has emptied the file to save it.
var errNoResources = &usererr.Error{What: "No resources found", Next: "Declare one with local_resource, workload, k8s_yaml or docker_compose."}

// commit makes the result the Tiltfile's children, all at once or not at all.
func (c *Controller) commit(tf *tiltv1.Tiltfile, m *memory, result *tiltfile.Result) error {
	resetSwitches := !m.committed || !slices.Equal(m.args, tf.Spec.Args)
	err := c.env.Store.Batch(func(tx *store.Tx) error {
		children := []apis.Object{configsWatch(tf, result.Files.Paths(), result)}
		if own := store.Get[joustv1.Resource](tx, tf.Name); own != nil {
			children = append(children, own)
		}
		for _, r := range result.Resources {
			children = append(children, disableSwitch(tx, r.Name, !result.Enabled[r.Name], resetSwitches))
		}
		for _, obj := range result.Objects {
			if !sharedWithOther(tx, tf, obj) {
				children = append(children, obj)
			}
		}
		main := tf.Name == tiltv1.MainTiltfileName
		// A Cluster has no owner: it must outlive the last resource, to delete that one's objects.
		for _, cluster := range result.Clusters {
			existing := store.Get[tiltv1.Cluster](tx, cluster.Name)
			if main && existing != nil && existing.LocalCluster() != cluster.LocalCluster() {
				tx.Delete(existing) // its status tells of another cluster
			}
			if main || existing == nil {
				if err := tx.Put(cluster); err != nil {
					return err
				}
			}
		}
		if main {
			children = append(children, settingsObject(&result.Settings))
			configureSession(tx, &result.Settings)
		}
		return tx.SetChildren(tf, children...)
	})
	if err == nil {
		m.committed, m.args = true, tf.Spec.Args
	}
	return err
}

// configsWatch watches what an evaluation read. paths must be sorted.
func configsWatch(tf *tiltv1.Tiltfile, paths []string, result *tiltfile.Result) *tiltv1.FileWatch {
	return &tiltv1.FileWatch{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.ConfigsFileWatchName(tf.Name), Annotations: map[string]string{tiltv1.AnnotationResource: tf.Name}},
		Spec:       tiltv1.FileWatchSpec{WatchedPaths: paths, Ignores: result.Settings.WatchIgnores},
	}
}

// disableSwitch keeps the position that a user has put an existing switch in, unless told to reset it.
func disableSwitch(r store.Reader, resource string, off, reset bool) *tiltv1.ConfigMap {
	name := tiltv1.DisableConfigMapName(resource)
	if existing := store.Get[tiltv1.ConfigMap](r, name); existing != nil && !reset {
		return existing
	}
	return &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{tiltv1.DisableKey: strconv.FormatBool(off)}}
}

// sharedWithOther reports whether obj is a record of an extension that someone else has made already.
func sharedWithOther(r store.Reader, tf *tiltv1.Tiltfile, obj apis.Object) bool {
	switch obj.(type) {
	case *tiltv1.Extension, *tiltv1.ExtensionRepo:
		existing := r.Object(apis.KindOf(obj), obj.GetName())
		return existing != nil && !metav1.IsControlledBy(existing, tf)
	}
	return false
}

func settingsObject(s *plan.Settings) *joustv1.Settings {
	return &joustv1.Settings{
		ObjectMeta: metav1.ObjectMeta{Name: joustv1.SettingsName},
		Spec:       joustv1.SettingsSpec{MaxParallelUpdates: s.MaxParallelUpdates, Prune: new(s.Prune), DisableScrub: s.KeepSecretsInOutput, GatewayPort: s.GatewayPort},
	}
}

// configureSession passes ci_settings and feature flags to the daemon's own objects, where those exist.
func configureSession(tx *store.Tx, s *plan.Settings) {
	_ = store.Update(tx, tiltv1.SessionName, func(session *tiltv1.Session) {
		ci := cmp.Or(session.Spec.CI, &tiltv1.SessionCISpec{})
		session.Spec.CI = &tiltv1.SessionCISpec{
			Timeout:          cmp.Or(s.CI.Timeout, ci.Timeout),
			ReadinessTimeout: cmp.Or(s.CI.ReadinessTimeout, ci.ReadinessTimeout),
			K8sGracePeriod:   cmp.Or(s.CI.K8sGracePeriod, ci.K8sGracePeriod),
		}
	})
	_ = store.Update(tx, tiltv1.SessionName, func(session *tiltv1.UISession) {
		flags := &session.Status.FeatureFlags
		*flags = slices.DeleteFunc(*flags, func(f tiltv1.UIFeatureFlag) bool { _, set := s.Features[f.Name]; return set })
		for _, name := range slices.Sorted(maps.Keys(s.Features)) {
			*flags = append(*flags, tiltv1.UIFeatureFlag{Name: name, Value: s.Features[name]})
		}
	})
}
