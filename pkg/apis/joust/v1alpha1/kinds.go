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
	apis.Define[LocalCluster](apis.Kind{GroupVersion: GroupVersion, ShortNames: []string{"lc"},
		Doc: "LocalCluster is a Kubernetes cluster of real nodes on this machine."}),
	apis.Define[NodePool](apis.Kind{GroupVersion: GroupVersion, ShortNames: []string{"np"},
		Doc: "NodePool is a template of a LocalCluster's nodes."}),
	apis.Define[ClusterLoadBalancer](apis.Kind{GroupVersion: GroupVersion, Name: "LoadBalancer", ShortNames: []string{"lb"},
		Doc: "LoadBalancer serves roles for one LocalCluster, while the daemon runs."}),
	apis.Define[LoadBalancerRole](apis.Kind{GroupVersion: GroupVersion,
		Doc: "LoadBalancerRole is a port of a LoadBalancer, and the nodes behind it."}),
	apis.Define[ClusterTask](apis.Kind{GroupVersion: GroupVersion, ReadOnly: true,
		Doc: "ClusterTask is the change that a LocalCluster is going through."}),
}
