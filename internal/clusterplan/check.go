package clusterplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// A cluster's nodes share the addresses of one /24.
const (
	MaxControlNodes = 14
	MaxComputeNodes = 236
)

// Objects describe any number of clusters.
type Objects struct {
	Clusters  []*joustv1.LocalCluster
	Pools     []*joustv1.NodePool
	Balancers []*joustv1.ClusterLoadBalancer
	Roles     []*joustv1.LoadBalancerRole
}

// Add keeps obj if it is of one of the four kinds.
func (o *Objects) Add(obj apis.Object) {
	switch obj := obj.(type) {
	case *joustv1.LocalCluster:
		o.Clusters = append(o.Clusters, obj)
	case *joustv1.NodePool:
		o.Pools = append(o.Pools, obj)
	case *joustv1.ClusterLoadBalancer:
		o.Balancers = append(o.Balancers, obj)
	case *joustv1.LoadBalancerRole:
		o.Roles = append(o.Roles, obj)
	}
}

// Of returns the named cluster, its pools, its load balancers and their roles.
func (o Objects) Of(cluster string) (own Objects) {
	var pools, roles []string
	if c := objectNamed(o.Clusters, cluster); c != nil {
		own.Clusters, pools = []*joustv1.LocalCluster{c}, slices.Concat(c.Spec.Control, c.Spec.Compute)
	}
	for _, b := range o.Balancers {
		if b.Spec.Cluster == cluster {
			own.Balancers, roles = append(own.Balancers, b), append(roles, b.Spec.Roles...)
		}
	}
	own.Pools = slices.DeleteFunc(slices.Clone(o.Pools), func(p *joustv1.NodePool) bool { return !slices.Contains(pools, p.Name) })
	own.Roles = slices.DeleteFunc(slices.Clone(o.Roles), func(r *joustv1.LoadBalancerRole) bool { return !slices.Contains(roles, r.Name) })
	return own
}

func objectNamed[T apis.Object](objects []T, name string) (found T) {
	if i := slices.IndexFunc(objects, func(obj T) bool { return obj.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return found
}

// Problem is a fault in the object of that kind and name.
type Problem struct{ Kind, Name, Message string }

// NameTaken is the Message for a second object of one kind and name.
const NameTaken = "another has the same name"

func (p Problem) String() string { return fmt.Sprintf("%s %s: %s", p.Kind, p.Name, p.Message) }

// Check returns every fault of the objects, alone and together. Their defaults must be filled in.
func Check(objects Objects) []Problem {
	a := &audit{Objects: objects}
	auditEach(a, a.Pools, a.poolIsUsed)
	auditEach(a, a.Clusters, a.cluster)
	auditEach(a, a.Roles, func(*joustv1.LoadBalancerRole) {})
	auditEach(a, a.Balancers, a.balancer)
	return a.problems
}

// audit is one run of Check.
type audit struct {
	Objects
	problems []Problem
	// holders says who has each thing that only one may have.
	holders map[string]string
}

func (a *audit) fault(obj apis.Object, format string, args ...any) {
	problem := Problem{apis.KindOf(obj).Name, obj.GetName(), fmt.Sprintf(format, args...)}
	if !slices.Contains(a.problems, problem) {
		a.problems = append(a.problems, problem)
	}
}

// take gives thing to holder, unless someone has it. It returns that someone, or "".
func (a *audit) take(thing, holder string) string {
	if earlier, taken := a.holders[thing]; taken {
		return cmp.Or(earlier, `""`)
	}
	if a.holders == nil {
		a.holders = map[string]string{}
	}
	a.holders[thing] = holder
	return ""
}

func auditEach[T interface {
	apis.Object
	apis.Validator
}](a *audit, objects []T, more func(T)) {
	for _, obj := range objects {
		if a.take(apis.KindOf(obj).Name+" "+obj.GetName(), obj.GetName()) != "" {
			a.fault(obj, NameTaken)
			continue
		}
		for _, err := range obj.Validate() {
			a.fault(obj, "%s", strings.TrimPrefix(strings.TrimPrefix(err.Error(), "spec."), "metadata."))
		}
		more(obj)
	}
}

// resolve returns the object that from refers to, or nil.
func resolve[T apis.Object](a *audit, from apis.Object, noun, name string, among []T) T {
	var names []string
	for _, obj := range among {
		names = append(names, obj.GetName())
	}
	if !slices.Contains(names, name) {
		a.fault(from, "there is no %s named %q%s", noun, name, usererr.DidYouMean(name, names))
	}
	return objectNamed(among, name)
}

func (a *audit) poolIsUsed(pool *joustv1.NodePool) {
	if !slices.ContainsFunc(a.Clusters, func(c *joustv1.LocalCluster) bool {
		return slices.Contains(c.Spec.Control, pool.Name) || slices.Contains(c.Spec.Compute, pool.Name)
	}) {
		a.fault(pool, "no cluster uses it; list it under control or compute, or remove it")
	}
}

func (a *audit) cluster(c *joustv1.LocalCluster) {
	if c.Spec.Default {
		if other := a.take("the default", c.Name); other != "" {
			a.fault(c, "%s is the default already, and only one can be", other)
		}
	}
	for _, name := range c.Spec.Control {
		switch pool := objectNamed(a.Pools, name); {
		case pool == nil:
		case pool.Spec.Spot:
			a.fault(c, "the control pool %s cannot be spot", name)
		case pool.Spec.Autoscaled():
			a.fault(c, "the control pool %s cannot be autoscaled; give it a count", name)
		}
	}
	control, known := a.countNodes(c, c.Spec.Control)
	compute, _ := a.countNodes(c, c.Spec.Compute)
	switch {
	case slices.ContainsFunc(c.Spec.Notices, func(n joustv1.ClusterNotice) bool { return n.Type == joustv1.NoticeRefusal }):
		// It never starts, and its size must not stop the other clusters of its manifest.
		return
	case len(c.Spec.Control) > 0 && known && control == 0:
		a.fault(c, "its control pools have no nodes, and it needs one")
	case control > MaxControlNodes:
		a.fault(c, "it has %d control nodes, and a cluster holds at most %d", control, MaxControlNodes)
	}
	if compute > MaxComputeNodes {
		a.fault(c, "it can have %d compute nodes, and a cluster holds at most %d", compute, MaxComputeNodes)
	}
}

// countNodes counts an autoscaled pool at its largest, unless it was written for a cloud.
func (a *audit) countNodes(c *joustv1.LocalCluster, pools []string) (count int, known bool) {
	_, imported := c.Annotations[joustv1.AnnotationLoadedFrom]
	known = true
	for _, name := range pools {
		var size *int32
		if pool := resolve(a, c, "node pool", name, a.Pools); pool != nil && imported {
			size = cmp.Or(pool.Spec.Count, pool.Spec.Min)
		} else if pool != nil {
			size = cmp.Or(pool.Spec.Count, pool.Spec.Max)
		}
		if known = known && size != nil; size != nil {
			count += int(*size)
		}
	}
	return count, known
}

func (a *audit) balancer(b *joustv1.ClusterLoadBalancer) {
	var cluster *joustv1.LocalCluster
	if b.Spec.Cluster != "" {
		cluster = resolve(a, b, "cluster", b.Spec.Cluster, a.Clusters)
	}
	for _, host := range b.Hosts() {
		if other := a.take("host "+host, b.Name); other != "" {
			a.fault(b, "the host name %s is already used by %s", host, other)
		}
	}
	for i, name := range b.Spec.Roles {
		role := resolve(a, b, "role", name, a.Roles)
		if role == nil || slices.Index(b.Spec.Roles, name) < i {
			continue
		}
		a.listener(b, role)
		if cluster != nil {
			a.targets(b, role, cluster)
		}
	}
}

// listener checks what a role needs for itself alone. All load balancers share the loopback address.
func (a *audit) listener(b *joustv1.ClusterLoadBalancer, role *joustv1.LoadBalancerRole) {
	holder := fmt.Sprintf("the role %s of %s", role.Name, b.Name)
	if s := &role.Spec; s.Port != 0 && !s.MovablePort {
		if other := a.take(fmt.Sprint("port ", s.Protocol, s.Port), holder); other != "" {
			a.fault(b, "the role %s wants %s port %d, which %s has", role.Name, s.Protocol, s.Port, other)
		}
	}
	if !role.Spec.IsAPI() {
		return
	}
	if other := a.take("API of "+b.Spec.Cluster, holder); other != "" {
		a.fault(b, "the role %s has target port 6443, but %s already fronts the API server of %s", role.Name, other, b.Spec.Cluster)
	}
	if len(b.Spec.AlternativeNames) > 0 {
		a.fault(b, "it fronts the API server, so it can have no alternative names")
	}
}

func (a *audit) targets(b *joustv1.ClusterLoadBalancer, role *joustv1.LoadBalancerRole, c *joustv1.LocalCluster) {
	pools := slices.Concat(c.Spec.Control, c.Spec.Compute)
	for _, name := range role.Spec.TargetPools {
		switch {
		case !slices.Contains(pools, name):
			a.fault(b, "the role %s targets %q, which is no pool of the cluster %s%s", role.Name, name, c.Name, usererr.DidYouMean(name, pools))
		case role.Spec.IsAPI() && !slices.Contains(c.Spec.Control, name):
			a.fault(b, "the role %s has target port 6443, so it can target only control pools, and %s is not one", role.Name, name)
		}
	}
}
