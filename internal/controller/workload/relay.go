package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/joust-dev/joust/internal/agent/binaries"
	"github.com/joust-dev/joust/internal/agent/relay"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	manager    = "workload"
	relayImage = "joust-relay"
	agentPath  = "/joust-agent"
	// retryDelay spaces out attempts to change the cluster, and outageDelay those that only an outage has failed.
	retryDelay, outageDelay = 10 * time.Second, 2 * time.Second
)

// unheard takes the output of routine steps. Their errors are reported by other means.
func unheard() *logs.Span { return logs.New().Span(logs.SpanInfo{ID: "unheard"}) }

func managedMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{tiltv1.AnnotationManagedBy: manager}}
}

func (k *cluster) relayImageMap() string { return tiltv1.ImageMapNameIn(k.target, relayImage) }

// relayObjects names the objects that make the relay.
func (k *cluster) relayObjects() []apis.Object {
	return []apis.Object{
		&tiltv1.KubernetesApply{ObjectMeta: managedMeta(k.own(k.name))},
		&tiltv1.DockerImage{ObjectMeta: managedMeta(k.own(relayImage))}, &tiltv1.ImageMap{ObjectMeta: managedMeta(k.relayImageMap())},
	}
}

// runRelay deploys the relay and keeps a tunnel to it.
func (k *cluster) runRelay(ctx context.Context) {
	for ctx.Err() == nil {
		client, namespace, err := k.connect(ctx)
		if err == nil {
			err = k.deployRelay(ctx)
		}
		if err == nil {
			k.keepTunnel(ctx, client, namespace)
			continue
		}
		k.update(func() {
			if ctx.Err() == nil {
				k.failure = fmt.Errorf("cannot deploy the relay through which pods are reached: %w", err)
			}
		})
		if outage, ok := errors.AsType[*controller.Outage](err); ok {
			_ = outage.Await(ctx)
			continue
		}
		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
		}
	}
}

// put stores one of the relay's objects, unless the last workload has left meanwhile.
func (k *cluster) put(ctx context.Context, obj apis.Object) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return k.c.env.Store.Put(obj)
}

func (k *cluster) deployRelay(ctx context.Context) error {
	image, err := k.buildImage(ctx)
	if err != nil {
		return err
	}
	text, err := manifest.Encode([]*manifest.Object{model.RelayObject(k.name, image)})
	if err == nil {
		err = k.put(ctx, &tiltv1.KubernetesApply{ObjectMeta: managedMeta(k.own(k.name)), Spec: tiltv1.KubernetesApplySpec{YAML: text, Cluster: k.target}})
	}
	if err == nil {
		_, err = k.Applies.RunStep(ctx, controller.NewStep(k.own(k.name), unheard()))
	}
	k.update(func() {
		if err == nil && ctx.Err() == nil {
			k.image, k.failure = image, nil
		}
	})
	return err
}

// buildImage makes an image of the agent alone, which reaches the cluster as any build does.
func (k *cluster) buildImage(ctx context.Context) (string, error) {
	env, arch := k.c.env, "amd64"
	if cluster := store.Get[tiltv1.Cluster](env.Store, k.target); cluster != nil && cluster.Status.Arch != "" {
		arch = cluster.Status.Arch
	}
	dir := filepath.Join(env.StateDir, "workloads", k.own("relay"))
	agent, err := binaries.For(arch)
	if err == nil {
		err = errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+agentPath, agent, 0o755), os.Chmod(dir+agentPath, 0o755))
	}
	if err != nil {
		return "", err
	}
	build := &tiltv1.DockerImage{ObjectMeta: managedMeta(k.own(relayImage)), Spec: tiltv1.DockerImageSpec{
		Ref: relayImage, Context: dir, Cluster: k.target, ClusterNeeds: tiltv1.ClusterImageNeedsPush,
		DockerfileContents: fmt.Sprintf("FROM scratch\nCOPY %[1]s %[1]s\nENTRYPOINT [%[1]q]\n", agentPath),
	}}
	if err := errors.Join(k.put(ctx, &tiltv1.ImageMap{ObjectMeta: managedMeta(k.relayImageMap()), Spec: tiltv1.ImageMapSpec{Selector: relayImage}}), k.put(ctx, build)); err != nil {
		return "", err
	}
	step := controller.NewStep(k.own(relayImage), unheard())
	step.First = !env.Fresh
	if _, err := k.Images.RunStep(ctx, step); err != nil {
		return "", err
	}
	built := store.Get[tiltv1.ImageMap](env.Store, k.relayImageMap())
	if built == nil || built.Status.ImageFromCluster == "" {
		return "", errors.New("its image was not built")
	}
	return built.Status.ImageFromCluster, nil
}

// keepTunnel returns when ctx ends, or when the relay has had no pod for so long that it may have been deleted.
func (k *cluster) keepTunnel(ctx context.Context, client *kube.Client, namespace string) {
	changed := make(chan struct{}, 1)
	watch := client.WatchPods(namespace, kube.PodQuery{Selectors: []labels.Selector{labels.SelectorFromSet(labels.Set{model.LabelHelper: k.name})}}, changed)
	defer watch.Close()
	backoff, lastSeen := client.NewBackoff(2*time.Second), time.Now()
	for ctx.Err() == nil && time.Since(lastSeen) < retryDelay {
		pods, delay := watch.Get(), "it has no pod"
		for _, pod := range pods.Items {
			_, delay = podState(pod)
			lastSeen = time.Now()
		}
		if pod := kube.BestPod(pods.Items, ""); pod != nil {
			began := time.Now()
			delay = k.runTunnel(ctx, kube.Target{Client: client, Namespace: namespace, Pod: pod.Name}).Error()
			if lastSeen = time.Now(); time.Since(began) > retryDelay {
				backoff.Reset()
			}
		}
		k.update(func() { k.tunnel, k.listening, k.delay = nil, nil, delay })
		backoff.Wait(ctx, changed)
	}
}

// runTunnel serves one tunnel, and says why it ended.
func (k *cluster) runTunnel(ctx context.Context, target kube.Target) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	forwarder := kube.NewForwarder(ctx)
	forwarder.Aim(target)
	dialing, cancel := context.WithTimeout(ctx, retryDelay)
	defer cancel()
	conn, err := forwarder.Dial(dialing, relay.ControlPort)
	if err != nil {
		return err
	}
	tunnel, err := relay.NewClient(conn)
	if err != nil {
		return err
	}
	defer tunnel.Close()
	go func() {
		defer panics.Report(end)
		end(tunnel.Serve(func(conn net.Conn, port int32, source string) { k.serve(ctx, conn, port, source) }))
	}()
	for {
		k.mu.Lock()
		ports, changed := k.ports(), k.changed
		upToDate := k.tunnel == tunnel && slices.Equal(ports, k.listening)
		k.mu.Unlock()
		if !upToDate {
			if err := tunnel.Listen(ctx, ports); err != nil {
				return err
			}
			k.update(func() { k.tunnel, k.listening = tunnel, ports })
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
