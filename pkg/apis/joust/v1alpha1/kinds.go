// Package v1alpha1 holds the kinds of the group joust.dev.
package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/joust-dev/joust/pkg/apis"
)

// GroupVersion is the group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "joust.dev", Version: "v1alpha1"}

// Kinds lists the kinds of the group.
var Kinds = []*apis.Kind{
	apis.Define[Resource](apis.Kind{GroupVersion: GroupVersion, ShortNames: []string{"res"},
		Doc: "Resource is one row of the UIs: what to build, deploy and serve, and how that is going."}),
	apis.Define[Settings](apis.Kind{GroupVersion: GroupVersion, Plural: "settings",
		Doc: "Settings holds what the main Tiltfile says of the daemon as a whole."}),
	apis.Define[Workload](apis.Kind{GroupVersion: GroupVersion, ShortNames: []string{"wl"},
		Doc: "Workload keeps replicas of a service running, scales them, and gives them one address."}),
	apis.Define[Secret](apis.Kind{GroupVersion: GroupVersion,
		Doc: "Secret holds values for workloads. They can be written but never read back."}),
}
