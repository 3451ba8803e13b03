// Package providertest has a cloudprovider.Provider in memory, for tests.
package providertest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/cloudprovider"
)

// LabelPool names the group of a node.
const LabelPool = "pool"

// Pool returns an empty group whose nodes have that many CPUs and GiB.
func Pool(id string, low, high int, size int64, taints ...corev1.Taint) cloudprovider.Group {
	return cloudprovider.Group{ID: id, Min: low, Max: high, Template: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{LabelPool: id}},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{
				"cpu": *resource.NewQuantity(size, resource.DecimalSI), "memory": *resource.NewQuantity(size<<30, resource.BinarySI), "pods": resource.MustParse("110"),
			},
		},
	}}
}

// Ledger is a Provider that checks nothing, so that a change that breaks a rule shows.
type Ledger struct {
	mu    sync.Mutex
	Pools []cloudprovider.Group
	made  int
}

// Groups returns a copy of the pools.
func (l *Ledger) Groups(context.Context) ([]cloudprovider.Group, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	groups := slices.Clone(l.Pools)
	for i := range groups {
		groups[i].Instances = slices.Clone(groups[i].Instances)
	}
	return groups, nil
}

func (l *Ledger) edit(id string, edit func(*cloudprovider.Group)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	g, err := cloudprovider.Find(l.Pools, id)
	if err == nil {
		edit(g)
	}
	return err
}

// Grow adds instances named POOL-N.
func (l *Ledger) Grow(_ context.Context, id string, n int) error {
	return l.edit(id, func(g *cloudprovider.Group) {
		for range n {
			l.made++
			name := fmt.Sprint(id, "-", l.made)
			g.Target, g.Instances = g.Target+1, append(g.Instances, cloudprovider.Instance{ID: "test://" + name, Name: name, State: cloudprovider.Creating})
		}
	})
}

// Cancel drops the newest instances.
func (l *Ledger) Cancel(_ context.Context, id string, n int) error {
	return l.edit(id, func(g *cloudprovider.Group) { g.Target, g.Instances = g.Target-n, g.Instances[:len(g.Instances)-n] })
}

// Remove marks instances.
func (l *Ledger) Remove(_ context.Context, id string, providerIDs []string) error {
	return l.edit(id, func(g *cloudprovider.Group) {
		for _, providerID := range providerIDs {
			g.Target, g.Instance(providerID, "").State = g.Target-1, cloudprovider.Deleting
		}
	})
}
