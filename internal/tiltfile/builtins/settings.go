package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/version"
)

func settingsBuiltins() []*Builtin {
	return []*Builtin{
		lang.Func("update_settings", "Tunes updates. An omitted argument keeps its value.", (*evaluation).updateSettings),
		lang.Func("ci_settings", "Sets the time limits of `joust ci`, overriding `--timeout`.", (*evaluation).ciSettings),
		lang.Func("docker_prune_settings", "Says when the images that this Tiltfile built are removed.", (*evaluation).pruneSettings),
		lang.Func("version_settings", "Fails the load unless the version of Tilt that joust matches is in a range.", (*evaluation).versionSettings),
		lang.Func("watch_settings", "Silences changes for every watch, reloads included. Build contexts stay as they are.", (*evaluation).watchSettings),
		lang.Func("secret_settings", "Says whether the values of Secrets are scrubbed from logs.", (*evaluation).secretSettings),
		lang.Func("enable_feature", "Turns on one of Tilt's feature flags, which the UISession object shows.", settingFeature(true)),
		lang.Func("disable_feature", "Turns off one of Tilt's feature flags.", settingFeature(false)),
		lang.Func("disable_snapshots", "The same as `disable_feature('snapshots')`.",
			func(e *evaluation, _ *none) error { return settingFeature(false)(e, &featureArgs{Name: "snapshots"}) }),
		noEffect[analyticsArgs]("analytics_settings"),
		noEffect[teamArgs]("set_team"),
		noEffect[reportArgs]("experimental_analytics_report"),
		noEffect[metricsArgs]("experimental_metrics_settings"),
		noEffect[telemetryArgs]("experimental_telemetry_cmd"),
	}
}

type updateSettingsArgs struct {
	MaxParallel        *int32       `arg:"max_parallel_updates" doc:"How many updates run at once. It starts as 3."`
	ApplyTimeout       *int32       `arg:"k8s_upsert_timeout_secs" doc:"The limit on applying one object, or on an apply_cmd. It starts as 30."`
	QuietUnused        lang.Strings `arg:"suppress_unused_image_warnings" doc:"Images that may go unused without a warning, or '*' for all."`
	ServerSideApply    string       `arg:"k8s_server_side_apply" doc:"'true' applies on the server; 'false' and 'auto' on the client."`
	RollOnConfigChange *bool        `arg:"roll_on_config_change,joust" doc:"Whether pods are replaced when a ConfigMap or Secret that they use changes. It starts as True."`
}

func (e *evaluation) updateSettings(a *updateSettingsArgs) error {
	s := &e.plan.Settings
	if a.MaxParallel != nil {
		if *a.MaxParallel < 1 {
			return fmt.Errorf("max_parallel_updates must be >= 1 (got: %d)", *a.MaxParallel)
		}
		s.MaxParallelUpdates = *a.MaxParallel
	}
	if a.ApplyTimeout != nil {
		if *a.ApplyTimeout < 1 {
			return fmt.Errorf("k8s_upsert_timeout_secs must be >= 1 (got: %d)", *a.ApplyTimeout)
		}
		s.ApplyTimeout = time.Duration(*a.ApplyTimeout) * time.Second
	}
	if a.ServerSideApply != "" {
		s.ServerSideApply = a.ServerSideApply == "true"
	}
	if a.RollOnConfigChange != nil {
		s.RollOnConfigChange = *a.RollOnConfigChange
	}
	s.QuietUnusedImages = append(s.QuietUnusedImages, a.QuietUnused...)
	return oneOf("k8s_server_side_apply", a.ServerSideApply, "true", "false", "auto")
}

type ciSettingsArgs struct {
	GracePeriod      *lang.Duration `arg:"k8s_grace_period" doc:"How long after a deploy its pods may fail and recover, such as '1m'."`
	Timeout          *lang.Duration `arg:"timeout" doc:"The limit on the whole run. It starts as '30m'; '0s' is none."`
	ReadinessTimeout *lang.Duration `arg:"readiness_timeout" doc:"How long a started server may be unready. It starts as '5m'; '0s' is no limit."`
}

func (e *evaluation) ciSettings(a *ciSettingsArgs) error {
	given := func(d *lang.Duration) *metav1.Duration {
		if d == nil {
			return nil
		}
		return &metav1.Duration{Duration: time.Duration(*d)}
	}
	ci := &e.plan.Settings.CI
	ci.K8sGracePeriod = cmp.Or(given(a.GracePeriod), ci.K8sGracePeriod)
	ci.Timeout = cmp.Or(given(a.Timeout), ci.Timeout)
	ci.ReadinessTimeout = cmp.Or(given(a.ReadinessTimeout), ci.ReadinessTimeout)
	return nil
}

type pruneSettingsArgs struct {
	Disable    bool   `arg:"disable" default:"False" doc:"Turns pruning off."`
	MaxAge     int32  `arg:"max_age_mins" doc:"The age past which an image may go. It starts as 360."`
	Builds     int32  `arg:"num_builds" doc:"Prunes after this many builds, in place of an interval."`
	Interval   int16  `arg:"interval_hrs" doc:"The time between prunes. It starts as 1."`
	KeepRecent *int32 `arg:"keep_recent" doc:"How many of the newest builds of each image stay. It starts as 2."`
}

func (e *evaluation) pruneSettings(a *pruneSettingsArgs) error {
	p := &e.plan.Settings.Prune
	if a.KeepRecent != nil {
		p.KeepRecent = *a.KeepRecent
	}
	switch {
	case a.Builds != 0 && a.Interval != 0:
		return errors.New("num_builds and interval_hrs exclude each other")
	case a.MaxAge < 0 || a.Builds < 0 || a.Interval < 0 || p.KeepRecent < 0:
		return errors.New("its numbers cannot be negative")
	}
	p.Disabled, p.EveryBuilds = a.Disable, a.Builds
	p.MaxAge.Duration = cmp.Or(time.Duration(a.MaxAge)*time.Minute, p.MaxAge.Duration)
	p.Interval.Duration = cmp.Or(time.Duration(a.Interval)*time.Hour, p.Interval.Duration)
	return nil
}

type versionSettingsArgs struct {
	CheckUpdates bool   `arg:"check_updates" default:"True" doc:"No effect: joust never looks for updates."`
	Constraint   string `arg:"constraint" doc:"A range such as '>=0.30.0 <1.0.0'."`
}

func (e *evaluation) versionSettings(a *versionSettingsArgs) error {
	if a.Constraint == "" {
		return nil
	}
	within, err := semver.ParseRange(a.Constraint)
	if err != nil {
		return fmt.Errorf("%q is not a version range such as \">=0.30.0\": %w", a.Constraint, err)
	}
	if !within(semver.MustParse(version.Tilt)) {
		return fmt.Errorf("joust matches Tilt version %s, which doesn't match the version constraint specified in the Tiltfile: '%s'",
			version.Tilt, a.Constraint)
	}
	return nil
}

type watchSettingsArgs struct {
	Ignore lang.Strings `arg:"ignore" doc:"Patterns in .dockerignore syntax, relative to the Tiltfile."`
}

func (e *evaluation) watchSettings(a *watchSettingsArgs) error {
	list, err := ignoring(e.in.Dir(), a.Ignore)
	e.silence(list)
	return err
}

type secretSettingsArgs struct {
	DisableScrub bool `arg:"disable_scrub" default:"False" doc:"Leaves the values in the logs."`
}

func (e *evaluation) secretSettings(a *secretSettingsArgs) error {
	e.plan.Settings.KeepSecretsInOutput = a.DisableScrub
	return nil
}

type featureArgs struct {
	Name string `arg:"msg,required" doc:"'snapshots' or 'cluster_refresh'. Tilt's obsolete flags only warn."`
}

func settingFeature(on bool) func(*evaluation, *featureArgs) error {
	const obsolete = "events facets labels live_update_v2 disable_resources bulk_disable_resources " +
		"multiple_containers_per_pod update_history offline_snapshot_creation"
	return func(e *evaluation, a *featureArgs) error {
		features := e.plan.Settings.Features
		switch _, known := features[a.Name]; {
		case known:
			features[a.Name] = on
		case slices.Contains(strings.Fields(obsolete), a.Name):
			e.warnf("Obsolete feature flag: %s", a.Name)
		default:
			return fmt.Errorf("unknown feature flag: %s%s", a.Name, usererr.DidYouMean(a.Name, slices.Collect(maps.Keys(features))))
		}
		return nil
	}
}

func noEffect[A any](name string) *Builtin {
	return lang.Func(name, "Accepted, with no effect: joust has no telemetry and no cloud.", func(*evaluation, *A) error { return nil })
}

type (
	analyticsArgs struct {
		Enable bool `arg:"enable,required" doc:"No effect."`
	}
	teamArgs struct {
		TeamID string `arg:"team_id,required" doc:"No effect."`
	}
	reportArgs struct {
		Tags lang.StringMap `arg:"tags,required" doc:"No effect."`
	}
	metricsArgs struct {
		Args   []starlark.Value `arg:"*args" type:"Any" doc:"No effect."`
		Kwargs []starlark.Tuple `arg:"**kwargs" type:"Any" doc:"No effect."`
	}
	telemetryArgs struct {
		Cmd    lang.Command  `arg:"cmd,required" doc:"Never run."`
		CmdBat lang.Command  `arg:"cmd_bat" doc:"Never run."`
		Period lang.Duration `arg:"period" doc:"No effect."`
		Dir    lang.Path     `arg:"dir" doc:"No effect."`
	}
)
