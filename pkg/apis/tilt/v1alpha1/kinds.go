// Package v1alpha1 holds the kinds of Tilt's API group, tilt.dev/v1alpha1, and
// the conventions by which their objects are named and annotated.
//
// The comments on types and fields are what `joust explain` prints.
package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/joust-dev/joust/pkg/apis"
)

// GroupVersion is the API group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "tilt.dev", Version: "v1alpha1"}

// Kinds lists every kind of the group.
var Kinds = []*apis.Kind{
	apis.Define[Cluster](kind()),
	apis.Define[Cmd](kind()),
	apis.Define[CmdImage](kind()),
	apis.Define[ConfigMap](kind("cm")),
	apis.Define[DockerComposeLogStream](kind("dclog", "dcls")),
	apis.Define[DockerComposeService](kind("dc")),
	apis.Define[DockerImage](kind()),
	apis.Define[Extension](kind("ext")),
	apis.Define[ExtensionRepo](kind("repo", "extrepo")),
	apis.Define[FileWatch](apis.Kind{GroupVersion: GroupVersion, Plural: "filewatches", ShortNames: []string{"fw"}}),
	apis.Define[ImageMap](kind("im")),
	apis.Define[KubernetesApply](kind("ka", "kapp")),
	apis.Define[KubernetesDiscovery](apis.Kind{
		GroupVersion: GroupVersion, Plural: "kubernetesdiscoveries", ShortNames: []string{"kd", "kdisco"},
	}),
	apis.Define[LiveUpdate](kind()),
	apis.Define[PodLogStream](kind("pls")),
	apis.Define[PortForward](kind("pf")),
	apis.Define[Session](kind()),
	apis.Define[Tiltfile](kind()),
	apis.Define[ToggleButton](kind()),
	apis.Define[UIButton](kind()),
	apis.Define[UIResource](kind()),
	apis.Define[UISession](kind()),
}

func kind(shortNames ...string) apis.Kind {
	return apis.Kind{GroupVersion: GroupVersion, ShortNames: shortNames}
}
