package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// SettingsName names the one Settings that counts. The main Tiltfile writes it.
const SettingsName = "default"

// Settings holds what the main Tiltfile says of the daemon as a whole.
type Settings struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SettingsSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (o *Settings) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// SettingsSpec mirrors the Tiltfile's settings functions.
type SettingsSpec struct {
	// MaxParallelUpdates bounds the updates under way at once. Zero means 3.
	MaxParallelUpdates int32 `json:"maxParallelUpdates,omitempty"`
	// DisableScrub leaves the values of Secrets in the logs.
	DisableScrub bool `json:"disableScrub,omitempty"`
	// GatewayPort is the port of the gateway to models. Zero means 10380.
	GatewayPort int32 `json:"gatewayPort,omitempty"`
	// Prune says when old builds are removed from the Docker engine. Without it they never are.
	Prune *PruneSettings `json:"prune,omitempty"`
}

// PruneSettings mirrors docker_prune_settings().
type PruneSettings struct {
	// Disabled leaves pruning to `joust docker-prune`.
	Disabled bool `json:"disabled,omitempty"`
	// MaxAge is how long after its last use a build is spared.
	MaxAge metav1.Duration `json:"maxAge"`
	// KeepRecent is how many of each image's builds are spared whatever their age.
	KeepRecent int32 `json:"keepRecent"`
	// Interval is the time between passes.
	Interval metav1.Duration `json:"interval"`
	// EveryBuilds, if not zero, is the number of builds between passes, in place of an interval.
	EveryBuilds int32 `json:"everyBuilds,omitempty"`
}
