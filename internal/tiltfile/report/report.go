// Package report describes an evaluated Tiltfile in the JSON of Tilt's `alpha tiltfile-result`.
package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Report has Tilt's keys. Those for its cloud and telemetry are always empty.
type Report struct {
	Manifests           []Manifest
	EnabledManifests    []string
	Tiltignore          ignoreList
	ConfigFiles         []string
	FeatureFlags        map[string]bool
	TeamID              string
	TelemetrySettings   struct{}
	Secrets             map[string]secret
	Error               *string
	DockerPruneSettings pruneSettings
	AnalyticsOpt        int
	VersionSettings     struct{ CheckUpdates bool }
	UpdateSettings      struct{ SuppressUnusedImageWarnings []string }
	WatchSettings       struct{ Ignores []ignoreList }
	DefaultRegistry     *tiltv1.RegistryHosting
	ObjectSet           map[string]map[string]apis.Object
	Hashes              struct{ TiltfileSHA256, AllFilesSHA256 string }
	CISettings          tiltv1.SessionCISpec
}

type ignoreList struct {
	LocalPath string
	Patterns  []string
}

// secret lacks the value, which Tilt prints.
type secret struct{ Name, Key string }

type pruneSettings struct {
	Enabled               bool
	MaxAge, Interval      time.Duration
	NumBuilds, KeepRecent int32
}

// digest is the SHA-256 of the files, one after the other.
func digest(paths ...string) string {
	sum := sha256.New()
	for _, path := range paths {
		text, _ := os.ReadFile(path) // the evaluation has just read it
		sum.Write(text)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// New describes the result of evaluating the Tiltfile at path. It redacts the result's objects in place.
func New(path string, result *tiltfile.Result, secrets []logs.Secret) *Report {
	s := &result.Settings
	if !s.KeepSecretsInOutput {
		redact(slices.Concat(result.Objects, result.Declared))
	}
	r := &Report{
		ConfigFiles: result.Files.Paths(), FeatureFlags: s.Features, DefaultRegistry: s.DefaultRegistry,
		Secrets: map[string]secret{}, ObjectSet: map[string]map[string]apis.Object{},
		DockerPruneSettings: pruneSettings{
			Enabled: !s.Prune.Disabled, MaxAge: s.Prune.MaxAge.Duration, Interval: s.Prune.Interval.Duration,
			NumBuilds: s.Prune.EveryBuilds, KeepRecent: s.Prune.KeepRecent,
		},
		CISettings: tiltv1.SessionCISpec{
			Timeout:          cmp.Or(s.CI.Timeout, &metav1.Duration{Duration: 30 * time.Minute}),
			ReadinessTimeout: cmp.Or(s.CI.ReadinessTimeout, &metav1.Duration{Duration: 5 * time.Minute}),
			K8sGracePeriod:   s.CI.K8sGracePeriod,
		},
	}
	r.Hashes.TiltfileSHA256, r.Hashes.AllFilesSHA256 = digest(path), digest(result.Programs...)
	r.UpdateSettings.SuppressUnusedImageWarnings = s.QuietUnusedImages
	r.Tiltignore = ignoreList{LocalPath: filepath.Dir(path), Patterns: s.Tiltignore}
	for _, list := range s.WatchIgnores[min(len(s.Tiltignore), 1):] {
		r.WatchSettings.Ignores = append(r.WatchSettings.Ignores, ignoreList{list.BasePath, list.Patterns})
	}
	for _, value := range secrets {
		r.Secrets[value.Name+":"+value.Key] = secret{value.Name, value.Key}
	}
	for _, obj := range result.Declared {
		kind := apis.KindOf(obj).GVR().String()
		if r.ObjectSet[kind] == nil {
			r.ObjectSet[kind] = map[string]apis.Object{}
		}
		r.ObjectSet[kind][obj.GetName()] = obj
	}
	index := result.Index()
	for _, resource := range result.Resources {
		r.Manifests = append(r.Manifests, newManifest(index, resource, result.Dependencies[resource.Name]))
		if result.Enabled[resource.Name] {
			r.EnabledManifests = append(r.EnabledManifests, resource.Name)
		}
	}
	return r
}
