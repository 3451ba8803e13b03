package v1alpha1

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/pkg/apis"
)

// NodeTally is READY/ALL.
func (s *LocalClusterStatus) NodeTally() string {
	ready := 0
	for _, node := range s.Nodes {
		if node.Ready {
			ready++
		}
	}
	return fmt.Sprintf("%d/%d", ready, len(s.Nodes))
}

// Columns implements apis.Tabular.
func (o *LocalCluster) Columns() []apis.Column {
	return []apis.Column{
		{Name: "Phase", Value: string(cmp.Or(o.Status.Phase, ClusterPending))},
		{Name: "Nodes", Value: o.Status.NodeTally()},
		{Name: "Driver", Value: cmp.Or(o.Status.Driver, o.Spec.Driver)},
		{Name: "Version", Value: cmp.Or(o.Status.Version, o.Spec.Version)},
	}
}

// Columns implements apis.Tabular.
func (o *NodePool) Columns() []apis.Column {
	var size string
	if s := &o.Spec; s.Count != nil {
		size = fmt.Sprint(*s.Count)
	} else if s.Min != nil && s.Max != nil {
		size = fmt.Sprintf("%d-%d", *s.Min, *s.Max)
	}
	return []apis.Column{{Name: "Nodes", Value: size}, {Name: "CPU", Value: o.Spec.CPU.String()}, {Name: "Memory", Value: o.Spec.Memory.String()}}
}

// Columns implements apis.Tabular.
func (o *LoadBalancerRole) Columns() []apis.Column {
	return []apis.Column{
		{Name: "Protocol", Value: o.Spec.Protocol},
		{Name: "Port", Value: fmt.Sprint(o.Spec.Port)},
		{Name: "Target", Value: fmt.Sprint(o.Spec.TargetPort)},
		{Name: "Pools", Value: strings.Join(o.Spec.TargetPools, ",")},
	}
}

// Columns implements apis.Tabular.
func (o *ClusterLoadBalancer) Columns() []apis.Column {
	var ports []string
	for _, role := range o.Status.Roles {
		ports = append(ports, fmt.Sprintf("%d/%s", role.Port, role.Protocol))
	}
	return []apis.Column{{Name: "Cluster", Value: o.Spec.Cluster}, {Name: "Host", Value: o.Hosts()[0]}, {Name: "Ports", Value: strings.Join(ports, ",")}}
}

// Columns implements apis.Tabular.
func (o *ClusterTask) Columns() []apis.Column {
	var stage string
	if at := int(o.Status.CurrentStage); at >= 0 && at < len(o.Spec.Stages) {
		stage = o.Spec.Stages[at].Name
	}
	return []apis.Column{
		{Name: "Cluster", Value: o.Spec.Cluster},
		{Name: "Type", Value: string(o.Spec.Type)},
		{Name: "Stage", Value: stage},
		{Name: "Attempt", Value: strconv.Itoa(int(o.Status.Attempt))},
	}
}
