package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// UISession describes the running daemon. There is one, named Tiltfile.
type UISession struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   UISessionSpec   `json:"spec"`
	Status UISessionStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *UISession) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// UISessionSpec is empty.
type UISessionSpec struct{}

// UISessionStatus holds what the UIs show about the daemon itself.
type UISessionStatus struct {
	RunningTiltBuild TiltBuild       `json:"runningTiltBuild,omitempty"`
	FeatureFlags     []UIFeatureFlag `json:"featureFlags,omitempty"`
	TiltStartTime    metav1.Time     `json:"tiltStartTime,omitempty"`
	// TiltfileKey is the path of the main Tiltfile.
	TiltfileKey     string           `json:"tiltfileKey,omitempty"`
	FatalError      string           `json:"fatalError,omitempty"`
	VersionSettings *VersionSettings `json:"versionSettings,omitempty"`
	// SuggestedTiltVersion is always empty: joust does not look for updates.
	SuggestedTiltVersion string `json:"suggestedTiltVersion,omitempty"`
	// NeedsAnalyticsNudge is always false: joust has no telemetry.
	NeedsAnalyticsNudge bool `json:"needsAnalyticsNudge,omitempty"`
}

// TiltBuild is the version of Tilt that the daemon matches.
type TiltBuild struct {
	Version   string `json:"version,omitempty"`
	CommitSHA string `json:"commitSHA,omitempty"`
	Date      string `json:"date,omitempty"`
	Dev       bool   `json:"dev,omitempty"`
}

// UIFeatureFlag is a feature that a Tiltfile can switch.
type UIFeatureFlag struct {
	Name  string `json:"name,omitempty"`
	Value bool   `json:"value,omitempty"`
}

// VersionSettings mirrors version_settings().
type VersionSettings struct {
	CheckUpdates bool `json:"checkUpdates,omitempty"`
}
