package clusterplan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// implicitPool names the control node of a cluster that lists none.
	implicitPool = "control"
	controlRole  = "node-role.kubernetes.io/control-plane"
	spotKey      = "claudie.io/spot"
)

// Resolve turns the objects of one cluster, which have passed Check, into what the planner takes.
func Resolve(objects Objects, basis Basis) Desired {
	cluster := objects.Clusters[0]
	d := Desired{Name: cluster.Name, Basis: basis}
	pool := func(name string) *joustv1.NodePoolSpec {
		return &(*find(objects.Pools, func(p *joustv1.NodePool) bool { return p.Name == name })).Spec
	}
	for _, name := range cluster.Spec.Control {
		d.Pools = append(d.Pools, resolvePool(cluster, name, pool(name), true))
	}
	if len(cluster.Spec.Control) == 0 {
		lone := &joustv1.NodePoolSpec{Count: new(int32(1))}
		if len(cluster.Spec.Compute) > 0 {
			// A machine that has only an image of the programs needs it for this node too.
			lone.NodeImage = pool(cluster.Spec.Compute[0]).NodeImage
		}
		d.Pools = append(d.Pools, resolvePool(cluster, implicitPool, lone, true))
	}
	for _, name := range cluster.Spec.Compute {
		d.Pools = append(d.Pools, resolvePool(cluster, name, pool(name), false))
	}
	for _, lb := range objects.Balancers {
		b := Balancer{Name: lb.Name, Hosts: lb.Hosts()}
		for _, name := range lb.Spec.Roles {
			spec := (*find(objects.Roles, func(r *joustv1.LoadBalancerRole) bool { return r.Name == name })).Spec
			b.Roles = append(b.Roles, Role{
				Name: name, Pools: slices.Sorted(slices.Values(spec.TargetPools)),
				Listener: Listener{Protocol: spec.Protocol, Port: int(spec.Port), Movable: spec.MovablePort},
				Settings: RoleSettings{TargetPort: int(spec.TargetPort), ProxyProtocol: spec.ProxyProtocol, Sticky: spec.StickySessions},
			})
		}
		d.Balancers = append(d.Balancers, b)
	}
	return d
}

func resolvePool(cluster *joustv1.LocalCluster, name string, spec *joustv1.NodePoolSpec, control bool) Pool {
	p := Pool{
		Name: name, Control: control, Autoscaled: spec.Autoscaled(),
		Size:     Size{MilliCPU: spec.CPU.MilliValue(), Memory: spec.Memory.Value(), Image: spec.NodeImage},
		Metadata: Metadata{Labels: map[string]string{}, Annotations: spec.Annotations, Taints: slices.Clone(spec.Taints)},
	}
	switch {
	case !p.Autoscaled:
		p.Bounds = Bounds{int(*spec.Count), int(*spec.Count)}
	case spec.Min != nil:
		p.Bounds = Bounds{int(*spec.Min), int(*spec.Max)}
	default:
		p.Max = int(*spec.Max)
	}

	labels := p.Metadata.Labels
	taint := func(key, value string) {
		added := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(p.Metadata.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&added) }) {
			p.Metadata.Taints = append(p.Metadata.Taints, added)
		}
	}
	maps.Copy(labels, spec.Labels)
	labels[joustv1.LabelNodePool] = name
	for key, value := range map[string]string{corev1.LabelTopologyRegion: spec.Region, corev1.LabelTopologyZone: spec.Zone} {
		if value != "" {
			labels[key] = value
		}
	}
	if spec.Spot {
		labels[spotKey] = "true"
		taint(spotKey, "true")
	}
	nodeType := "compute"
	if control {
		nodeType, labels[controlRole] = "control", ""
		if len(cluster.Spec.Compute) > 0 {
			taint(controlRole, "")
		}
	}
	if spec.NodeTypeLabel != "" {
		labels[spec.NodeTypeLabel] = nodeType
	}
	return p
}
