package node

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/joust-dev/joust/internal/driver/node/box"
	"github.com/joust-dev/joust/internal/pace"
)

// until tries something until it works, the box ends, or ctx does.
func (s *Site) until(ctx context.Context, box string, try func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if s.driver.wait(ctx, box) == nil {
			cancel(fmt.Errorf("%s has ended: %s", box, s.NodeLog(ctx, box, "")))
		}
	}()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if !pace.Sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("%w (last try: %w)", context.Cause(ctx), err)
		}
	}
}

// askHub returns the hub's machine once its relay and its registry answer.
func (s *Site) askHub(ctx context.Context) (box.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	r := s.current()
	machine, err := box.AskMachine(ctx, loopback(r.Ports[box.RelayPort]), r.Token)
	if err != nil {
		return machine, err
	}
	return machine, answersOK(ctx, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, "http://"+loopback(r.Ports[box.RegistryPort])+"/v2/")
}

func answersOK(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, reply.Status)
	}
	return nil
}

// Trouble returns an error, with a log's last lines, if a node has ended or if one of its or the hub's
// programs keeps ending at its start. A program that is merely slow is no trouble.
func (s *Site) Trouble(ctx context.Context, name string) error {
	if !s.NodeRunning(ctx, name) {
		return fmt.Errorf("%s has ended: %s", name, s.NodeLog(ctx, name, ""))
	}
	for _, name := range []string{hubName, name} {
		if trouble := s.driver.read(ctx, name, box.ConfigDir+"/"+box.TroubleFile); len(trouble) > 0 {
			return fmt.Errorf("%s keeps ending on %s: %s", trouble, name, s.NodeLog(ctx, name, string(trouble)))
		}
	}
	return nil
}

// RenewAPICertificate gives a running control node a certificate for n.APINames. Its API server takes it up shortly after.
func (s *Site) RenewAPICertificate(ctx context.Context, n Node) error {
	serving, err := s.servingCertificate(n)
	if err != nil {
		return err
	}
	return s.driver.rewrite(ctx, n.Name, box.ConfigDir+"/"+servingFile, serving)
}

// Kubeconfig returns an administrator's kubeconfig, whose context and cluster have that name. It dials
// a port of 127.0.0.1, or the direct one if port is 0, and expects serverName there if one is given.
func (s *Site) Kubeconfig(name string, port int, serverName string) ([]byte, error) {
	if port == 0 {
		port = s.APIPort()
	}
	return s.current().Authority.kubeconfig(name, "https://"+loopback(port), serverName, administrator)
}

// RESTConfig returns an administrator's access through the direct port.
func (s *Site) RESTConfig() (*rest.Config, error) {
	kubeconfig, err := s.Kubeconfig(s.Name, 0, "")
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err == nil {
		config.QPS = -1
	}
	return config, err
}

// AwaitAPI returns once the API server is ready, or fails when the named control node ends.
func (s *Site) AwaitAPI(ctx context.Context, control string) error {
	config, err := s.RESTConfig()
	if err != nil {
		return err
	}
	config.Timeout = 5 * time.Second
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	return s.until(ctx, control, func(ctx context.Context) error { return answersOK(ctx, client, config.Host+"/readyz") })
}

// Addons returns the YAML to apply once the API server is ready: the default
// storage class, and the ConfigMap by which builds find the registry.
func (s *Site) Addons() string {
	return fmt.Sprintf(`apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: %s
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-registry-hosting, namespace: kube-public}
data:
  localRegistryHosting.v1: 'host: "%s"'
`, box.Provisioner, s.Registry())
}
