package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// link is the connection to one Kubernetes cluster.
type link struct {
	*Controller
	name   string
	client *kube.Client
	// file is the kubeconfig of a LocalCluster, which stands in for the user's.
	file string
	info kube.Info // from the last good probe

	mu sync.Mutex
	// context and namespace are fixed by the first good read of the kubeconfig,
	// so that `kubectl config use-context` never moves a running daemon.
	context, namespace string
	// onlySafe is set when the Tiltfile's check of the context passed without an allow list.
	onlySafe bool
	written  []byte
	// config is the last good reading, and stamp that of its files.
	config *kube.Config
	stamp  string
}

// keepKubernetes probes at first, after each suspect failure, and for as long as the cluster is down.
func (c *Controller) keepKubernetes(ctx context.Context, cluster *tiltv1.Cluster, file string) {
	l := &link{Controller: c, name: cluster.Name, file: file, client: c.clusters.Client(cluster.Name)}
	if connection := cluster.Spec.Connection; connection != nil && connection.Kubernetes != nil {
		l.context, l.namespace = connection.Kubernetes.Context, connection.Kubernetes.Namespace
	}
	c.links.Store(l, nil)
	defer c.links.Delete(l)
	for first, wasDown := true, false; ; first = false {
		status, err := l.probe(ctx)
		if first && err == nil {
			l.client.Prefetch(l.namespace) // while the images are checked
		}
		c.report(ctx, cluster, status, err)
		if wasDown && err == nil {
			l.client.Wake()
		}
		if !first && err == nil {
			l.client.CheckTunnels()
		}
		wasDown = err != nil
		if !pace.Sleep(ctx, retryPeriod) {
			return
		}
		if !wasDown {
			select {
			case <-ctx.Done():
				return
			case <-l.client.Suspect():
			}
		}
	}
}

// probe reads the kubeconfig anew, since credentials and addresses rotate, and asks the cluster about itself.
func (l *link) probe(ctx context.Context) (tiltv1.ClusterStatus, error) {
	config, path, err := l.reload()
	if config == nil {
		return tiltv1.ClusterStatus{}, err
	}
	connection := &tiltv1.KubernetesClusterConnectionStatus{
		Context: config.Context, Namespace: config.Namespace, Cluster: config.Cluster, Product: string(config.Product), ConfigPath: path,
	}
	status := tiltv1.ClusterStatus{Connection: &tiltv1.ClusterConnectionStatus{Kubernetes: connection}}
	if err != nil {
		return status, err
	}
	brief, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := l.client.Inspect(brief)
	if err != nil {
		next := "Start the cluster, or choose another with --context; joust keeps trying."
		if l.file != "" {
			next = "See `joust cluster status`; joust keeps trying."
		} else if kube.NeedsLogin(err) {
			next = "Log in to the cluster again; joust reads the kubeconfig until that works."
		}
		return status, &usererr.Error{What: fmt.Sprintf("the Kubernetes context %q does not work", config.Context), Cause: err, Next: next}
	}
	if l.env.Isolate && l.name == tiltv1.ClusterNameDefault && config.Namespace == l.env.Namespace {
		if err := l.client.EnsureNamespace(ctx, config.Namespace); err != nil {
			return status, &usererr.Error{What: "cannot make the namespace " + config.Namespace + " for --isolate", Cause: err}
		}
	}
	if info.Partial && info.Version == l.info.Version {
		info.Arch, info.Registry = cmp.Or(info.Arch, l.info.Arch), cmp.Or(info.Registry, l.info.Registry)
	}
	info.ID = cmp.Or(info.ID, l.info.ID)
	if l.info.ID != "" && info.ID != l.info.ID {
		l.env.Log().Infof("The cluster %q has been made anew, so its resources start again.", l.name)
	}
	l.info = info
	status.ID, status.Arch, status.Version = info.ID, info.Arch, info.Version
	if r := info.Registry; r != nil {
		status.Registry = &tiltv1.RegistryHosting{
			Host: r.Host, HostFromClusterNetwork: r.HostFromClusterNetwork, HostFromContainerRuntime: r.HostFromContainerRuntime, Help: r.Help,
		}
	}
	return status, nil
}

func (l *link) load() (*kube.Config, error) {
	if l.file != "" {
		return kube.LoadConfigFile(l.file, l.namespace)
	}
	return kube.LoadConfig(l.context, l.namespace)
}

// refreshLinks comes before each command. Open watches outlive their credentials, so nothing
// else may have noticed a new login, and the command would get a copy of the old one.
func (c *Controller) refreshLinks() {
	for key := range c.links.Range {
		l := key.(*link)
		l.mu.Lock()
		stale := l.config != nil && l.config.Stamp(l.file) != l.stamp
		l.mu.Unlock()
		if stale {
			_, _, _ = l.reload() // the next probe reports what is wrong
		}
	}
}

// reload gives the client and commands the kubeconfig as it is now. The config is nil if there is no usable one.
func (l *link) reload() (_ *kube.Config, path string, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	stamp := l.config.Stamp(l.file)
	config, err := l.configure()
	if err != nil {
		return nil, "", err
	}
	l.config, l.stamp = config, stamp
	if path, err = l.publish(config); err != nil {
		err = fmt.Errorf("cannot write a kubeconfig for commands: %w", err)
	}
	return config, path, err
}

func (l *link) configure() (*kube.Config, error) {
	config, err := l.load()
	if err == nil && l.onlySafe && !config.Safe() {
		err = &usererr.Error{
			What: fmt.Sprintf("the Kubernetes context %q appeared or changed after the Tiltfile ran, and might be production", config.Context),
			Next: "Start joust again, so that allow_k8s_contexts() can decide.",
		}
	}
	if err != nil {
		// A kubeconfig that is being rewritten is no reason to drop streams that work.
		if _, unset := l.client.Config(); unset != nil {
			l.client.Disconnect(err)
		}
		return nil, err
	}
	l.onlySafe = config.Safe()
	if config.Context != "" {
		l.context, l.namespace = config.Context, config.Namespace
	}
	return config, l.client.Configure(config)
}

// publish keeps a kubeconfig of this connection alone, for commands.
func (l *link) publish(config *kube.Config) (string, error) {
	if l.env.StateDir == "" {
		return "", nil
	}
	path := filepath.Join(l.env.StateDir, config.FileName())
	text, err := config.Flattened()
	if err != nil || bytes.Equal(text, l.written) {
		return path, err
	}
	if err := config.WriteFlattened(path); err != nil {
		return "", err
	}
	l.written = text
	if l.name == tiltv1.ClusterNameDefault {
		l.env.Runner.SetKubeconfig(path)
	}
	return path, nil
}
