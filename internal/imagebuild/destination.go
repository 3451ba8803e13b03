package imagebuild

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Destination is where an image is built and where it will run.
type Destination struct {
	Engine   *docker.Client
	Registry imageref.Registry
	// Arch is the cluster's processor, if known.
	Arch string

	// kubernetes is nil if the image runs, or is built on, only in the engine.
	kubernetes *tiltv1.KubernetesClusterConnectionStatus
	clusterID  string
}

// EngineOf returns the engine that a Cluster of that name chooses.
func EngineOf(r store.Reader, engine *docker.Client, cluster string) *docker.Client {
	if c := store.Get[tiltv1.Cluster](r, cluster); c != nil && c.Spec.Connection != nil && c.Spec.Connection.Docker != nil {
		return engine.At(c.Spec.Connection.Docker.Host)
	}
	return engine
}

// kubernetesCluster returns the subject's Cluster if it is a Kubernetes one.
func kubernetesCluster(r store.Reader, subject Subject) *tiltv1.Cluster {
	cluster := store.Get[tiltv1.Cluster](r, cmp.Or(subject.Cluster, tiltv1.ClusterNameDefault))
	if cluster == nil || cluster.Spec.Connection != nil && cluster.Spec.Connection.Docker != nil {
		return nil
	}
	return cluster
}

func connected(cluster *tiltv1.Cluster) bool {
	return cluster.Status.ConnectedAt != nil && cluster.Status.Connection != nil && cluster.Status.Connection.Kubernetes != nil
}

func (b *Builder) destination(ctx context.Context, subject Subject) (Destination, error) {
	d := Destination{Engine: EngineOf(b.env.Store, b.docker, subject.Cluster)}
	var cluster *tiltv1.Cluster
	known := func() bool {
		cluster = kubernetesCluster(b.env.Store, subject)
		return cluster == nil || connected(cluster)
	}
	err := b.env.Store.Await(ctx, func() bool { return known() || cluster.Status.Error != "" }, apis.KindFor[tiltv1.Cluster]())
	if err != nil || cluster == nil {
		return d, err
	}
	if !connected(cluster) {
		return d, &controller.Outage{
			Err:  fmt.Errorf("cannot tell where to put %s until the cluster answers: %s", subject.Ref, cluster.Status.Error),
			Over: func(context.Context) bool { return known() },
		}
	}
	d.Arch = cluster.Status.Arch
	if hosting := cmp.Or(cluster.Status.Registry, cluster.Spec.DefaultRegistry); hosting != nil {
		d.Registry = imageref.Registry{Host: hosting.Host, HostFromCluster: hosting.HostFromContainerRuntime, SingleName: hosting.SingleName}
	}
	if subject.Needs != tiltv1.ClusterImageNeedsBase {
		d.kubernetes, d.clusterID = cluster.Status.Connection.Kubernetes, cluster.Status.ID
	}
	return d, nil
}

// route is how an image gets from the engine to the cluster. The zero value is for an image that need not travel.
type route struct {
	push bool
	// load is a command that takes the image's name last.
	load []string
}

func (r route) stays() bool { return !r.push && r.load == nil }

func (d Destination) route(ctx context.Context) (route, error) {
	if d.kubernetes == nil {
		return route{}, nil
	}
	product, name := kube.Product(d.kubernetes.Product), d.kubernetes.Cluster
	// These clusters run inside the machine of an engine, which may be the one that we use.
	if machine, may := map[kube.Product]string{
		kube.ProductDockerDesktop: "docker-desktop", kube.ProductRancherDesktop: "rancher-desktop",
		kube.ProductColima: "colima", kube.ProductOrbStack: "orbstack", kube.ProductMinikube: name,
	}[product]; may {
		ours, err := d.Engine.MachineName(ctx)
		if err != nil || strings.Contains(ours, machine) {
			return route{}, err
		}
	}
	switch {
	case d.Registry.Host != "":
	case product == kube.ProductKind:
		return route{load: []string{"kind", "load", "docker-image", "--name", strings.TrimPrefix(name, "kind-")}}, nil
	case product == kube.ProductK3d:
		return route{load: []string{"k3d", "image", "import", "--cluster", strings.TrimPrefix(name, "k3d-")}}, nil
	case product == kube.ProductMinikube:
		return route{load: []string{"minikube", "image", "load", "--profile", name}}, nil
	}
	return route{push: true}, nil
}

// names returns what the product is called on this machine and in the cluster.
func (d Destination) names(ref imageref.Ref, product Product) (local, cluster imageref.Ref, err error) {
	if product.Ref == (imageref.Ref{}) {
		target, err := d.Registry.Target(ref)
		tag := imageref.ContentTag(product.ID)
		return target.Local(tag), target.Cluster(tag), err
	}
	rest, inRegistry := strings.CutPrefix(product.Ref.String(), d.Registry.Host+"/")
	if !inRegistry || d.Registry.HostFromCluster == "" {
		return product.Ref, product.Ref, nil
	}
	cluster, err = imageref.Parse(d.Registry.HostFromCluster + "/" + rest)
	return product.Ref, cluster, err
}
