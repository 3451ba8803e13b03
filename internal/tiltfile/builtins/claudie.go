package builtins

import (
	"errors"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/claudie"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

type claudieManifestArgs struct {
	Path     lang.Source `arg:"path,required" doc:"A file, which is watched, or a blob. Its other documents are skipped."`
	Driver   string      `arg:"driver" default:"'auto'" doc:"As for cluster()."`
	Version  string      `arg:"version" doc:"A Kubernetes version to run in place of the file's."`
	Static   string      `arg:"static" default:"'refuse'" doc:"'local' runs a local node for each static one. 'refuse' stops a cluster that has any."`
	MaxNodes int         `arg:"max_nodes" default:"16" doc:"If the clusters of an InputManifest would start more nodes in all, they are refused."`
}

func (e *evaluation) claudieManifest(a *claudieManifestArgs) (starlark.Value, error) {
	if err := errors.Join(
		oneOf("static", a.Static, "refuse", "local"), oneOf("driver", a.Driver, joustv1.DriverAuto, joustv1.DriverNamespace, joustv1.DriverDocker),
	); err != nil {
		return nil, err
	}
	if a.MaxNodes < 1 {
		return nil, errors.New("max_nodes must be 1 or more")
	}
	text, name, err := e.readSource(a.Path)
	if err != nil {
		return nil, err
	}
	imported, err := claudie.Load(name, text, claudie.Options{Driver: a.Driver, Version: a.Version, LocalStatic: a.Static == "local", MaxNodes: a.MaxNodes})
	if err != nil {
		return nil, err
	}
	for _, warning := range imported.Warnings {
		e.Log.Warnf("%s", warning)
	}
	e.plan.Clusters.Faults = append(e.plan.Clusters.Faults, imported.Faults...)
	var clusters []string
	for _, obj := range imported.Objects {
		e.declareForCluster(obj)
		if _, isCluster := obj.(*joustv1.LocalCluster); isCluster {
			clusters = append(clusters, obj.GetName())
		}
	}
	return lang.List(clusters), nil
}
