package plan

import (
	"github.com/joust-dev/joust/internal/tiltfile/source"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Clusters is what cluster() and its companions declared. It is checked only once all is known.
type Clusters struct {
	Objects []ClusterObject
	// Faults are those of imported files that no check of Objects would find.
	Faults []error
	// Default names the LocalCluster of whatever names none. It is "" for the current context.
	Default string
}

// ClusterObject is a LocalCluster, NodePool, LoadBalancer or LoadBalancerRole with its defaults.
type ClusterObject struct {
	Object apis.Object
	Place  source.Place
}

// Find returns the declaration of the LocalCluster of that name, or nil.
func (cs *Clusters) Find(name string) *ClusterObject {
	for i, declared := range cs.Objects {
		if c, ok := declared.Object.(*joustv1.LocalCluster); ok && c.Name == name {
			return &cs.Objects[i]
		}
	}
	return nil
}
