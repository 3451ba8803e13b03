// Package plan is what a Tiltfile declared, as plain data. Builtins write it and
// package assemble turns it into API objects. All its paths are absolute.
package plan

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/tiltfile/source"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Plan holds the declarations in the order that they were made.
type Plan struct {
	// Programs are the files of Starlark, in the order that they were loaded.
	Programs []string

	Locals     []*Local
	Images     []*Image
	Clusters   Clusters
	Kubernetes Kubernetes
	Compose    []*ComposeProject
	Workloads  Workloads
	Inference  Inference
	// Objects were declared as they are, through v1alpha1.* or ext://.
	Objects  []apis.Object
	Settings Settings
	Enabled  Selection
}

// Selection says which resources start enabled. The zero value is all of them.
type Selection struct {
	Names []string
	None  bool
	// Place is empty if the names are the Tiltfile's arguments.
	Place source.Place
}

// TriggerMode says what a change does.
type TriggerMode int

// The values of TriggerMode.
const (
	TriggerUnset TriggerMode = iota
	TriggerAuto
	TriggerManual
)

// Options is what any resource may be given.
type Options struct {
	Trigger TriggerMode
	// AutoInit is true if nil.
	AutoInit    *bool
	RerunOnDeps *bool
	Deps        []string
	Labels      []string
	Links       []tiltv1.UIResourceLink
}

// Merge lays later options over o: lists add up, and the rest is replaced if given.
func (o *Options) Merge(later Options) {
	o.Trigger = cmp.Or(later.Trigger, o.Trigger)
	o.AutoInit = cmp.Or(later.AutoInit, o.AutoInit)
	o.RerunOnDeps = cmp.Or(later.RerunOnDeps, o.RerunOnDeps)
	o.Deps = append(o.Deps, later.Deps...)
	o.Labels = append(o.Labels, later.Labels...)
	o.Links = append(o.Links, later.Links...)
}

// Resource is what all types of resource share.
type Resource struct {
	Name  string
	Place source.Place
	Options
}

// Local is a local_resource. A command that was not given is nil.
type Local struct {
	Resource
	Update, Serve, Teardown *tiltv1.CmdSpec
	Paths                   []string
	Ignores                 []tiltv1.IgnoreDef
	AllowParallel           bool
}

// Settings holds for the whole Tiltfile.
type Settings struct {
	Trigger            TriggerMode
	MaxParallelUpdates int32
	ApplyTimeout       time.Duration
	ServerSideApply    bool
	RollOnConfigChange bool
	QuietUnusedImages  []string
	DefaultRegistry    *tiltv1.RegistryHosting
	CI                 tiltv1.SessionCISpec
	Prune              joustv1.PruneSettings
	WatchIgnores       []tiltv1.IgnoreDef
	// Tiltignore holds the patterns of .tiltignore, which are also the first of WatchIgnores.
	Tiltignore          []string
	Features            map[string]bool
	KeepSecretsInOutput bool
	// GatewayPort is 0 in a project that has nothing to do with models.
	GatewayPort int32
}

// New returns an empty plan with the default settings.
func New() *Plan {
	return &Plan{Settings: Settings{
		MaxParallelUpdates: 3,
		ApplyTimeout:       30 * time.Second,
		RollOnConfigChange: true,
		Prune: joustv1.PruneSettings{
			MaxAge: metav1.Duration{Duration: 6 * time.Hour}, Interval: metav1.Duration{Duration: time.Hour}, KeepRecent: 2,
		},
		Features: map[string]bool{"snapshots": true, "cluster_refresh": false},
	}}
}
