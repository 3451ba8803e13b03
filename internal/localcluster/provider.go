package localcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/pace"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

var _ interface {
	cloudprovider.Provider
	cloudprovider.Pricer
} = (*Cluster)(nil)

var instanceStates = map[joustv1.NodePhase]cloudprovider.State{
	joustv1.NodePreparing: cloudprovider.Creating, joustv1.NodeJoined: cloudprovider.Running, joustv1.NodeMarkedForDeletion: cloudprovider.Deleting,
}

// Groups returns the autoscaled pools, from memory.
func (c *Cluster) Groups(context.Context) ([]cloudprovider.Group, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.groups(), nil
}

func (c *Cluster) groups() (groups []cloudprovider.Group) {
	if c.accepted == nil || c.site == nil {
		return nil
	}
	for _, pool := range c.acceptedObjects.Pools {
		p := c.accepted.Pool(pool.Name, false)
		if p == nil || !p.Autoscaled {
			continue
		}
		g := cloudprovider.Group{ID: p.Name, Min: p.Min, Max: p.Max, Target: c.record.State.Target(p), Template: c.template(p)}
		if g.Options.ScaleDownUtilization = pool.Spec.ScaleDownUtilization; pool.Spec.ScaleDownAfter != nil {
			g.Options.ScaleDownAfter = &pool.Spec.ScaleDownAfter.Duration
		}
		for _, n := range c.record.State.Nodes {
			if n.Pool == p.Name && !n.Control {
				g.Instances = append(g.Instances, c.instance(&n))
			}
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b cloudprovider.Group) int { return strings.Compare(a.ID, b.ID) })
	return groups
}

func (c *Cluster) template(p *clusterplan.Pool) *corev1.Node {
	n := clusterplan.Node{Name: c.name + "-" + p.Name + "-template", Pool: p.Name, Size: p.Size, Metadata: p.Metadata}
	template := c.site.Template(c.machineNode(&n, clusterplan.Endpoint{}))
	setMetadata(template, clusterplan.Metadata{}, p.Metadata)
	return template
}

func (c *Cluster) instance(n *clusterplan.Node) cloudprovider.Instance {
	in := cloudprovider.Instance{ID: c.providerID(n), Name: n.Name, State: instanceStates[n.Phase]}
	switch {
	case n.Error == "" || in.State != cloudprovider.Creating:
	case n.Error == clusterplan.NoAddress:
		in.Error = &cloudprovider.InstanceError{Code: "NoAddress", Message: n.Error, OutOfResources: true}
	default:
		in.Error = &cloudprovider.InstanceError{Code: "NodeFailed", Message: n.Error}
	}
	return in
}

// resize changes a pool's stored target, if change allows it. The planner does the rest.
func (c *Cluster) resize(group string, change func(*cloudprovider.Group, *clusterplan.Pool, *clusterplan.State) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, err := cloudprovider.Find(c.groups(), group)
	if err != nil {
		return err
	}
	next := c.record
	next.State = next.State.Clone()
	if err := change(g, c.accepted.Pool(group, false), &next.State); err != nil {
		return err
	}
	if err := c.write(&next); err != nil {
		return fmt.Errorf("cannot store the new size: %w", err)
	}
	c.record = next
	c.nodesChanged()
	pace.Signal(c.wake)
	return nil
}

// Grow implements cloudprovider.Provider.
func (c *Cluster) Grow(_ context.Context, group string, n int) error {
	return c.resize(group, func(g *cloudprovider.Group, p *clusterplan.Pool, s *clusterplan.State) error {
		err := g.CheckGrow(n)
		if err == nil {
			s.Grow(c.accepted, p, n)
		}
		return err
	})
}

// Cancel implements cloudprovider.Provider.
func (c *Cluster) Cancel(_ context.Context, group string, n int) error {
	return c.resize(group, func(g *cloudprovider.Group, p *clusterplan.Pool, s *clusterplan.State) error {
		err := g.CheckCancel(n)
		if err == nil {
			s.Cancel(p, n)
		}
		return err
	})
}

// Remove implements cloudprovider.Provider.
func (c *Cluster) Remove(_ context.Context, group string, providerIDs []string) error {
	return c.resize(group, func(g *cloudprovider.Group, p *clusterplan.Pool, s *clusterplan.State) error {
		fresh, err := g.CheckRemove(providerIDs)
		if err != nil {
			return err
		}
		for i, id := range fresh {
			fresh[i] = g.Instance(id, "").Name
		}
		s.Remove(p, fresh)
		return nil
	})
}

// NodePrice implements cloudprovider.Pricer.
func (c *Cluster) NodePrice(_ context.Context, n *corev1.Node, period time.Duration) (float64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := n.Labels[joustv1.LabelNodePool]
	if c.accepted != nil && c.site != nil {
		for _, control := range []bool{false, true} {
			if p := c.accepted.Pool(name, control); p != nil {
				return price(c.template(p).Status.Allocatable, period), nil
			}
		}
	}
	return 0, fmt.Errorf("%w: the label %s of the node %q names no pool", cloudprovider.ErrInvalid, joustv1.LabelNodePool, n.Name)
}

// PodPrice implements cloudprovider.Pricer.
func (c *Cluster) PodPrice(_ context.Context, pod *corev1.Pod, period time.Duration) (float64, error) {
	return price(podresource.PodRequests(pod, podresource.PodResourcesOptions{}), period), nil
}

// price is no money: it makes the price expander prefer small nodes.
func price(size corev1.ResourceList, period time.Duration) float64 {
	return period.Hours() * (size.Cpu().AsApproximateFloat64() + size.Memory().AsApproximateFloat64()/(1<<30)/4)
}
