package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Managed reports whether obj runs only as a step of a resource's update.
func Managed(obj apis.Object) bool { return obj.GetAnnotations()[tiltv1.AnnotationManagedBy] != "" }

// ResourceOf names the resource whose log gets obj's output.
func ResourceOf(obj apis.Object) string { return obj.GetAnnotations()[tiltv1.AnnotationResource] }

// SpanID is the log span of what obj runs.
func SpanID(obj apis.Object) string {
	return cmp.Or(obj.GetAnnotations()[tiltv1.AnnotationSpanID], apis.KindOf(obj).Singular()+":"+apis.Key(obj))
}

// SpanFor returns a writer of obj's runtime output.
func (e *Env) SpanFor(obj apis.Object) *logs.Span {
	return e.Logs.Span(logs.SpanInfo{ID: SpanID(obj), Resource: ResourceOf(obj)})
}

// Log returns a writer of lines that belong to no resource.
func (e *Env) Log() *logs.Span { return e.Logs.Span(logs.SpanInfo{ID: "daemon"}) }

// LogTo returns a function that logs an error, as panics.Report wants one.
func LogTo(log *logs.Span) func(error) { return func(err error) { log.Errorf("%v", err) } }

// NamespaceIn is namespace or, if that is empty, the cluster's own. It is empty until that is known.
func NamespaceIn(r store.Reader, cluster, namespace string) string {
	if namespace != "" {
		return namespace
	}
	if c := store.Get[tiltv1.Cluster](r, cluster); c != nil && c.Status.Connection != nil && c.Status.Connection.Kubernetes != nil {
		return c.Status.Connection.Kubernetes.Namespace
	}
	return ""
}

// Disabled reports whether source switches its object off. A ConfigMap that is missing
// or unreadable does too, until it is mended.
func Disabled(r store.Reader, source *tiltv1.DisableSource) bool {
	state, _ := disableState(r, source)
	return state != tiltv1.DisableStateEnabled
}

// DisableStatus reports on source. It returns old if nothing has changed.
func DisableStatus(r store.Reader, source *tiltv1.DisableSource, old *tiltv1.DisableStatus) *tiltv1.DisableStatus {
	state, reason := disableState(r, source)
	if old != nil && old.State == state && old.Reason == reason {
		return old
	}
	return &tiltv1.DisableStatus{
		Disabled: state != tiltv1.DisableStateEnabled, State: state, Reason: reason, LastUpdateTime: metav1.Now(),
	}
}

func disableState(r store.Reader, source *tiltv1.DisableSource) (state tiltv1.DisableState, reason string) {
	state, reason = tiltv1.DisableStateEnabled, "nothing can disable it"
	if source == nil {
		return state, reason
	}
	if source.ConfigMap != nil {
		return switchState(r, *source.ConfigMap)
	}
	for _, one := range source.EveryConfigMap {
		if state, reason = switchState(r, one); state != tiltv1.DisableStateDisabled {
			break
		}
	}
	return state, reason
}

func switchState(r store.Reader, source tiltv1.ConfigMapDisableSource) (tiltv1.DisableState, string) {
	configMap := store.Get[tiltv1.ConfigMap](r, source.Name)
	if configMap == nil {
		return tiltv1.DisableStatePending, fmt.Sprintf("ConfigMap %q does not exist", source.Name)
	}
	value := configMap.Data[source.Key]
	reason := fmt.Sprintf("ConfigMap %q has %s=%q", source.Name, source.Key, value)
	switch off, err := strconv.ParseBool(value); {
	case err != nil:
		return tiltv1.DisableStateError, reason + ", which is neither true nor false"
	case off:
		return tiltv1.DisableStateDisabled, reason
	default:
		return tiltv1.DisableStateEnabled, reason
	}
}

// Restart is the latest event among those that an object restarts on. The zero value is none.
type Restart struct {
	Time time.Time
	// Button is the button, if the event was a click.
	Button *tiltv1.UIButton
}

// LastRestart returns the latest file change or click that spec names.
func LastRestart(r store.Reader, spec *tiltv1.RestartOnSpec) Restart {
	if spec == nil {
		return Restart{}
	}
	last := LastClick(r, spec.UIButtons)
	for _, name := range spec.FileWatches {
		if watch := store.Get[tiltv1.FileWatch](r, name); watch != nil && watch.Status.LastEventTime.After(last.Time) {
			last = Restart{Time: watch.Status.LastEventTime.Time}
		}
	}
	return last
}

// LastClick returns the latest click on any of these buttons.
func LastClick(r store.Reader, buttons []string) (last Restart) {
	for _, name := range buttons {
		if button := store.Get[tiltv1.UIButton](r, name); button != nil && button.Status.LastClickedAt.After(last.Time) {
			last = Restart{Time: button.Status.LastClickedAt.Time, Button: button}
		}
	}
	return last
}

// NewFiles returns the files that a write to a FileWatch has added to its status.
func NewFiles(old, watch *tiltv1.FileWatch) (files []string) {
	for _, event := range watch.Status.FileEvents {
		known := old != nil && slices.ContainsFunc(old.Status.FileEvents,
			func(e tiltv1.FileEvent) bool { return e.Time.Equal(&event.Time) })
		if !known {
			files = append(files, event.SeenFiles...)
		}
	}
	return files
}

// Ignores compiles an object's ignore lists.
func Ignores(defs []tiltv1.IgnoreDef) (*ignore.Matcher, error) {
	lists := make([]ignore.List, len(defs))
	for i, def := range defs {
		lists[i] = ignore.List{Base: def.BasePath, Patterns: def.Patterns}
	}
	return ignore.New(lists...)
}
