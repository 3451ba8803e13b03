package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/joust-dev/joust/internal/agent/relay"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	// The relay's ports lie below those that its own connections get.
	firstRelayPort, relayPorts = 11000, 20000
	// tunnelPatience is how long a request waits for a tunnel that has dropped.
	tunnelPatience = 30 * time.Second
)

// Kubernetes is what the Kubernetes back end works through. None of it is used until a workload needs it.
type Kubernetes struct {
	Clusters *kube.Clusters
	// Docker resolves dynamic tags.
	Docker *docker.Client
	// Applies and Images are the Steppers of KubernetesApply and DockerImage.
	Applies, Images controller.Stepper
}

// cluster is what a project's workloads share in one Kubernetes cluster: above all the relay, which runs while any needs it.
type cluster struct {
	Kubernetes
	c *Controller
	// target names the Cluster, and name the relay in it.
	target, name string
	tasks        controller.Tasks
	// copying keeps two workloads from copying one path to the nodes at once.
	copying sync.Mutex

	mu      sync.Mutex
	changed chan struct{} // closed and replaced on any change below
	users   map[string]*relayUser
	// entrances are by the relay's port.
	entrances map[int32]entrance
	image     string
	tunnel    *relay.Client
	listening []int32
	// failure is why the relay could not be deployed, and delay why it cannot be reached yet.
	failure error
	delay   string
}

type relayUser struct {
	gvc    string
	podIPs []string
}

type entrance struct {
	model.Entrance
	owner string
}

func (c *Controller) clusterOf(spec *joustv1.WorkloadSpec) *cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	target := cmp.Or(spec.Cluster, tiltv1.ClusterNameDefault)
	if c.clusters[target] == nil {
		c.clusters[target] = &cluster{
			Kubernetes: c.kubernetes, c: c, target: target, name: relayName(c.env.Tiltfile),
			changed: make(chan struct{}), users: map[string]*relayUser{}, entrances: map[int32]entrance{},
		}
	}
	return c.clusters[target]
}

// own keeps the name of one of the relay's objects apart from those for other clusters.
func (k *cluster) own(name string) string {
	if k.target == tiltv1.ClusterNameDefault {
		return name
	}
	return name + "@" + k.target
}

// relayName differs by project, so that two can share a namespace.
func relayName(tiltfile string) string {
	return fmt.Sprintf("joust-relay-%08x", crc32.ChecksumIEEE([]byte(tiltfile)))
}

// connect returns the cluster's client and namespace, once that has been tried.
func (k *cluster) connect(ctx context.Context) (*kube.Client, string, error) {
	objects, client := k.c.env.Store, k.Clusters.Client(k.target)
	status := func() (s tiltv1.ClusterStatus) {
		if cluster := store.Get[tiltv1.Cluster](objects, k.target); cluster != nil {
			s = cluster.Status
		}
		return s
	}
	if err := objects.Await(ctx, func() bool { return status().ConnectedAt != nil || status().Error != "" }, apis.KindFor[tiltv1.Cluster]()); err != nil {
		return nil, "", err
	}
	if why := status().Error; why != "" {
		return nil, "", &controller.Outage{Err: errors.New(why), Over: func(context.Context) bool { return status().ConnectedAt != nil }}
	}
	config, err := client.Config()
	if err != nil {
		return nil, "", err
	}
	return client, config.Namespace, nil
}

// update changes the relay's state, and tells all who may care.
func (k *cluster) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	close(k.changed)
	k.changed = make(chan struct{})
	for name := range k.users {
		k.c.loop.Wake(name)
	}
}

// await returns when done, which is called with the lock held, is true. It fails if the relay does.
func (k *cluster) await(ctx context.Context, done func() bool) error {
	for {
		k.mu.Lock()
		isDone, failure, changed := done(), k.failure, k.changed
		k.mu.Unlock()
		switch {
		case isDone:
			return nil
		case failure != nil:
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// join keeps the relay running for a workload, and returns its image. The relay lives as long as daemon.
func (k *cluster) join(daemon, ctx context.Context, workload, gvc string) (image string, err error) {
	k.update(func() {
		k.users[workload] = cmp.Or(k.users[workload], &relayUser{})
		k.users[workload].gvc = gvc
		if k.failure != nil {
			k.tasks.Stop(k.name) // try again at once
			k.failure = nil
		}
		k.tasks.Ensure(daemon, k.name, true, k.c.env.Log(), k.runRelay)
	})
	err = k.await(ctx, func() bool {
		image = k.image
		return image != ""
	})
	return image, err
}

// leave undoes join, and removes the relay after the last workload.
func (k *cluster) leave(workload string) {
	k.update(func() {
		if k.users[workload] == nil {
			return
		}
		delete(k.users, workload)
		maps.DeleteFunc(k.entrances, func(_ int32, e entrance) bool { return e.owner == workload })
		if len(k.users) == 0 {
			k.tasks.Stop(k.name)
			k.image, k.failure = "", nil
			for _, obj := range k.relayObjects() {
				k.c.env.Store.Delete(obj)
			}
		}
	})
}

// portOf gives an entrance a port of the relay, the same after a restart unless two collide.
func (k *cluster) portOf(owner string, e model.Entrance) (port int32) {
	k.update(func() {
		for n := crc32.ChecksumIEEE(fmt.Append(nil, e)); ; n++ {
			if port = firstRelayPort + int32(n%relayPorts); e.Drain {
				port = relay.FirstDrainPort + int32(n%relay.DrainPorts)
			}
			if holder, taken := k.entrances[port]; !taken || holder.Entrance == e {
				k.entrances[port] = entrance{e, owner}
				return
			}
		}
	})
	return port
}

func (k *cluster) ports() []int32 { return slices.Sorted(maps.Keys(k.entrances)) }

// awaitListening returns when the relay accepts connections on all its ports.
func (k *cluster) awaitListening(ctx context.Context) error {
	return k.await(ctx, func() bool { return k.tunnel != nil && slices.Equal(k.listening, k.ports()) })
}

// observe notes a workload's pods, and returns why they cannot be reached, if they cannot.
func (k *cluster) observe(workload string, podIPs []string) (waiting string, failure error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	user := k.users[workload]
	if user == nil {
		return "", nil
	}
	if user.podIPs = podIPs; k.tunnel == nil {
		return "waiting for the relay " + k.name + ": " + cmp.Or(k.delay, "it is being deployed"), k.failure
	}
	return "", nil
}

// dial connects to an address in the cluster.
func (k *cluster) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, tunnelPatience)
	defer cancel()
	for {
		var tunnel *relay.Client
		if err := k.await(ctx, func() bool { tunnel = k.tunnel; return tunnel != nil && !tunnel.Closed() }); err != nil {
			return nil, fmt.Errorf("the relay is not connected: %w", err)
		}
		// Nothing has been sent yet, so a connection whose tunnel has ended can take the next.
		if conn, err := tunnel.Dial(ctx, network, address); err == nil || !tunnel.Closed() {
			return conn, err
		}
	}
}

// serve takes a connection that a pod has made to a Service.
func (k *cluster) serve(ctx context.Context, conn net.Conn, port int32, sourceIP string) {
	defer panics.Report(controller.LogTo(k.c.env.Log()))
	// A pod that is no workload's counts as a nameless member of the default GVC.
	caller := proxy.Caller{Group: joustv1.DefaultGVC}
	k.mu.Lock()
	e, known := k.entrances[port]
	for name, user := range k.users {
		if name == e.Caller || e.Caller == "" && slices.Contains(user.podIPs, sourceIP) {
			caller = proxy.Caller{Name: name, Group: user.gvc}
		}
	}
	k.mu.Unlock()
	switch {
	case e.Drain:
		relay.ServeDrain(ctx, conn, func(ctx context.Context, pod string) { k.drain(ctx, e.Workload, pod) })
	case known:
		k.c.serveLink(ctx, conn, caller, e.Link)
	}
}

// drain returns when a pod that is being deleted has no request under way. It asks the cluster,
// as the watch may be behind, and a container that failed its liveness probe runs the same hook.
func (k *cluster) drain(ctx context.Context, workload, name string) {
	service := k.c.Service(workload)
	client, namespace, err := k.connect(ctx)
	if err != nil || service == nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return
	}
	pod, err := client.Get(ctx, kube.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name})
	if err == nil && pod != nil && pod.GetDeletionTimestamp() != nil {
		ip, _, _ := unstructured.NestedString(pod.Object, "status", "podIP")
		service.Drain(ctx, podID(name, ip))
	}
}
