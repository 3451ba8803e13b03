package claudie

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// The labels that Claudie gives its nodes.
const (
	labelPool             = "claudie.io/nodepool"
	labelNodeType         = "claudie.io/node-type"
	labelProvider         = "claudie.io/provider"
	labelProviderInstance = "claudie.io/provider-instance"
)

// pool is a node pool in both forms. It is either dynamic or static.
type pool struct {
	*joustv1.NodePool
	dynamic *dynamicPool
	static  *staticPool
}

// size is how many nodes it starts with, and how many it can have.
func (p *pool) size() (start, most int) {
	none := new(int32)
	return int(*cmp.Or(p.Spec.Count, p.Spec.Min, none)), int(*cmp.Or(p.Spec.Count, p.Spec.Max, none))
}

func (r *reader) convertPools() {
	r.pools = map[string]*pool{}
	for i := range r.spec.NodePools.Dynamic {
		d, place := &r.spec.NodePools.Dynamic[i], r.place("spec.nodePools.dynamic", i)
		r.checkProvider(d.ProviderSpec.Name, place, "the node pool "+d.Name)
		r.addPool(&pool{NodePool: &joustv1.NodePool{ObjectMeta: r.meta(d.Name, place), Spec: d.local(r.providerType(d.ProviderSpec.Name))}, dynamic: d}, place)
	}
	for i := range r.spec.NodePools.Static {
		s, place := &r.spec.NodePools.Static[i], r.place("spec.nodePools.static", i)
		r.addPool(&pool{NodePool: &joustv1.NodePool{ObjectMeta: r.meta(s.Name, place), Spec: s.local()}, static: s}, place)
	}
}

func (r *reader) addPool(p *pool, place string) {
	if r.pools[p.Name] != nil {
		r.fault(place, "there are two node pools named %q", p.Name)
		return
	}
	r.pools[p.Name] = p
	forBalancer := slices.ContainsFunc(r.spec.LoadBalancers.Clusters, func(b balancer) bool { return slices.Contains(b.Pools, p.Name) })
	if !forBalancer || r.clusterUses(p.Name) > 0 {
		r.Objects = append(r.Objects, p.NodePool)
		return
	}
	// It starts no node and is no object, so nobody else checks it.
	for _, problem := range p.Validate() {
		r.fault(place, "the node pool %s: %v", p.Name, problem)
	}
}

func (r *reader) clusterUses(pool string) (uses int) {
	for _, c := range r.spec.Kubernetes.Clusters {
		for _, name := range slices.Concat(c.Pools.Control, c.Pools.Compute) {
			if name == pool {
				uses++
			}
		}
	}
	return uses
}

func (m *nodeMetadata) local(provider, instance, region, zone string) joustv1.NodePoolSpec {
	labels := map[string]string{}
	maps.Copy(labels, m.Labels)
	labels[labelPool], labels[labelProvider], labels[labelProviderInstance] = m.Name, provider, instance
	for key, value := range labels {
		labels[key] = labelValue(value)
	}
	return joustv1.NodePoolSpec{
		Labels: labels, NodeTypeLabel: labelNodeType, Annotations: m.Annotations, Taints: m.Taints, Region: labelValue(region), Zone: labelValue(zone),
	}
}

func labelValue(text string) string {
	return strings.NewReplacer(" ", "-", ":", "-", "_", "-").Replace(strings.ToLower(text))
}

func (s *staticPool) local() joustv1.NodePoolSpec {
	spec := s.nodeMetadata.local("STATIC_PROVIDER", "STATIC_PROVIDER", "STATIC_REGION", "STATIC_ZONE")
	spec.Count = new(int32(len(s.Nodes)))
	return spec
}

func (d *dynamicPool) local(providerType string) joustv1.NodePoolSpec {
	spec := d.nodeMetadata.local(providerType, d.ProviderSpec.Name, d.ProviderSpec.Region, d.ProviderSpec.Zone)
	spec.Count, spec.Spot = d.Count, d.Spot
	if d.ServerType != "" {
		spec.Labels[corev1.LabelInstanceTypeStable] = labelValue(d.ServerType)
	}
	if d.Autoscaler != nil {
		spec.Min, spec.Max = &d.Autoscaler.Min, d.Autoscaler.Max
		// To Claudie a count of 0 is no count.
		if d.Count != nil && *d.Count == 0 {
			spec.Count = nil
		}
	}
	if cores := d.MachineSpec.CPUCount; cores != 0 {
		spec.CPU = *resource.NewQuantity(int64(cores), resource.DecimalSI)
	}
	// The unit is MB, but files for oci write GB.
	if memory := int64(d.MachineSpec.Memory); memory >= 256 {
		spec.Memory = *resource.NewQuantity(memory<<20, resource.BinarySI)
	} else if memory != 0 {
		spec.Memory = *resource.NewQuantity(memory<<30, resource.BinarySI)
	}
	return spec
}
