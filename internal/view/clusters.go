package view

import (
	"cmp"
	"slices"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// clusters is what the daemon as a whole knows of clusters, which rows draw on.
type clusters struct {
	// shown has each cluster once, however many connections lead to it.
	shown []Cluster
	// kubernetes holds the connections to Kubernetes, by name.
	kubernetes map[string]Cluster
	// several means that they lead to more than one cluster.
	several bool
	local   map[string]*joustv1.LocalCluster
	parts   []apis.Object
}

func describeClusters(parts []apis.Object) clusters {
	all := clusters{shown: []Cluster{}, kubernetes: map[string]Cluster{}, local: map[string]*joustv1.LocalCluster{}, parts: parts}
	for _, part := range parts {
		if local, ok := part.(*joustv1.LocalCluster); ok {
			all.local[local.Name] = local
		}
	}
	reached := map[string]bool{}
	for _, part := range parts {
		source, ok := part.(*tiltv1.Cluster)
		if !ok {
			continue
		}
		c := describeCluster(source)
		if local := all.local[c.Local]; local != nil && !local.Status.Ready {
			c.Error = "" // its own row says what it waits for
		}
		if c.Local == "" || !reached[c.Context] {
			all.shown = append(all.shown, c)
		}
		if wanted := source.Spec.Connection; wanted != nil && wanted.Kubernetes != nil {
			all.kubernetes[c.Name], reached[c.Context] = c, true
		}
	}
	all.several = len(reached) > 1
	return all
}

func describeCluster(cluster *tiltv1.Cluster) Cluster {
	c := Cluster{Name: cluster.Name, Version: cluster.Status.Version, Error: cluster.Status.Error}
	if wanted := cluster.Spec.Connection; wanted != nil && wanted.Kubernetes != nil {
		c.Context, c.Namespace, c.Local = wanted.Kubernetes.Context, wanted.Kubernetes.Namespace, wanted.Kubernetes.LocalCluster
	}
	if made := cluster.Status.Connection; made != nil && made.Kubernetes != nil {
		c.Context, c.Namespace = made.Kubernetes.Context, made.Kubernetes.Namespace
	}
	c.Context = cmp.Or(c.Local, c.Context)
	return c
}

// addTo gives a row the cluster that it is, or the one that it runs in.
func (all *clusters) addTo(r *Resource, source *joustv1.Resource) {
	if deploy := source.Spec.Deploy; deploy != nil && r.Type == joustv1.ResourceCluster && all.local[deploy.Name] != nil {
		r.addLocalCluster(all.local[deploy.Name], all.parts)
	}
	hasPods := slices.ContainsFunc(r.Pods, func(pod tiltv1.Pod) bool { return pod.Namespace != "" })
	if r.Type != joustv1.ResourceKubernetes && !hasPods { // workloads and models may run as processes
		return
	}
	in := all.kubernetes[cmp.Or(source.Spec.Cluster, tiltv1.ClusterNameDefault)]
	if all.several {
		r.Cluster = cmp.Or(in.Context, in.Name)
	}
	if local := all.local[in.Local]; local != nil && local.Status.Autoscaling != nil {
		r.Scaling = notesAbout(r.Pods, local.Status.Autoscaling)
	}
}

// followsLocalClusters reports whether a LocalCluster's status can change the row.
func (r *Resource) followsLocalClusters() bool {
	return r.Type == joustv1.ResourceCluster || slices.ContainsFunc(r.Pods, awaitsNode)
}

// ResourcesByNode names the resources that have pods on each node.
func (s *State) ResourcesByNode() map[string][]string {
	byNode := map[string][]string{}
	for _, r := range s.Resources {
		for _, pod := range r.Pods {
			if !slices.Contains(byNode[pod.Node], r.Name) {
				byNode[pod.Node] = append(byNode[pod.Node], r.Name)
			}
		}
	}
	return byNode
}
