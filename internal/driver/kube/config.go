// Package kube talks to a Kubernetes cluster: it reads the kubeconfig, applies
// and deletes objects, watches pods, and opens logs, commands and ports.
//
// It uses no generated clientset and no informers, because their start-up time
// and memory would be paid by every run of the binary.
package kube

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/joust-dev/joust/internal/privatefile"
	"github.com/joust-dev/joust/internal/usererr"
)

// Product is the kind of cluster, as far as the kubeconfig tells.
type Product string

// The products, spelled as in Tilt's Cluster status.
const (
	ProductNone           Product = "none" // there is no context
	ProductUnknown        Product = "unknown"
	ProductGKE            Product = "gke"
	ProductEKS            Product = "eks"
	ProductKind           Product = "kind"
	ProductK3d            Product = "k3d"
	ProductMinikube       Product = "minikube"
	ProductDockerDesktop  Product = "docker-desktop"
	ProductMicroK8s       Product = "microk8s"
	ProductCRC            Product = "crc"
	ProductKrucible       Product = "krucible"
	ProductRancherDesktop Product = "rancher-desktop"
	ProductColima         Product = "colima"
	ProductOrbStack       Product = "orbstack"
	ProductJoust          Product = "joust"
)

// JoustPrefix starts the name of the context and cluster of each cluster that joust makes.
const JoustPrefix = "joust-"

// Config is one context of the user's kubeconfig. Without one, only Product is set.
type Config struct {
	Context   string
	Namespace string
	Cluster   string // the cluster's name in the kubeconfig
	Server    string
	Product   Product

	raw *clientcmdapi.Config // holds this context alone
}

// LoadConfig reads the kubeconfig as kubectl does, without contacting anything.
// A non-empty context or namespace overrides the current one.
// Having no kubeconfig or no current context is not an error.
func LoadConfig(context, namespace string) (*Config, error) {
	raw, err := loadingRules().Load()
	if err != nil {
		return nil, &usererr.Error{What: "cannot read the kubeconfig", Cause: err, Next: "Mend that file, or point KUBECONFIG at another."}
	}
	raw.CurrentContext = cmp.Or(context, raw.CurrentContext)
	return currentOf(raw, namespace)
}

// LoadConfigFile reads the kubeconfig of a cluster that joust made. A non-empty namespace overrides its own.
func LoadConfigFile(path, namespace string) (*Config, error) {
	raw, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	return currentOf(raw, namespace)
}

func currentOf(raw *clientcmdapi.Config, namespace string) (*Config, error) {
	if raw.CurrentContext == "" {
		return &Config{Product: ProductNone}, nil
	}
	if err := clientcmdapi.MinifyConfig(raw); err != nil {
		return nil, &usererr.Error{
			What:  fmt.Sprintf("cannot use the Kubernetes context %q", raw.CurrentContext),
			Cause: err,
			Next:  "Run `kubectl config get-contexts` and choose one with --context.",
		}
	}
	current := raw.Contexts[raw.CurrentContext]
	current.Namespace = cmp.Or(namespace, current.Namespace, "default")
	c := &Config{Context: raw.CurrentContext, Namespace: current.Namespace, Cluster: current.Cluster, Product: ProductUnknown, raw: raw}
	if cluster := raw.Clusters[current.Cluster]; cluster != nil {
		home, _ := os.UserHomeDir()
		c.Server, c.Product = cluster.Server, productOf(current.Cluster, cluster, home)
	}
	return c, nil
}

func loadingRules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	return rules
}

// Stamp changes whenever a certificate file of this context is written, or the kubeconfig
// is: the one named, or else the user's. c may be nil.
func (c *Config) Stamp(kubeconfig string) string {
	paths := []string{kubeconfig}
	if kubeconfig == "" {
		paths = loadingRules().GetLoadingPrecedence()
	}
	if c != nil && c.raw != nil {
		for _, path := range clientcmd.GetConfigFileReferences(c.raw) {
			paths = append(paths, *path)
		}
	}
	var stamp []byte
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamp = fmt.Appendln(stamp, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(stamp)
}

// Safe reports whether the context is absent or known to be a development cluster.
func (c *Config) Safe() bool {
	return c.Product != ProductUnknown && c.Product != ProductGKE && c.Product != ProductEKS
}

// Flattened is a kubeconfig with this context alone and its certificates inline.
func (c *Config) Flattened() ([]byte, error) {
	if c.raw == nil {
		return nil, errNoContext()
	}
	flat := c.raw.DeepCopy()
	if err := clientcmdapi.FlattenConfig(flat); err != nil {
		return nil, fmt.Errorf("reading the certificates of the context %q: %w", c.Context, err)
	}
	return clientcmd.Write(*flat)
}

// FileName is a name for the flattened copy that differs for each context and namespace.
func (c *Config) FileName() string {
	sum := sha256.Sum256([]byte(c.Context + "\x00" + c.Namespace))
	return fmt.Sprintf("kubeconfig-%x", sum[:6])
}

// WriteFlattened saves Flattened to a file that only this user can read.
// The file is replaced in one step, since running commands may be reading it.
func (c *Config) WriteFlattened(path string) error {
	text, err := c.Flattened()
	if err != nil {
		return err
	}
	return privatefile.Write(path, text)
}

func errNoContext() error {
	return &usererr.Error{
		What: "there is no current Kubernetes context",
		Next: "Choose one with `kubectl config use-context` or --context, or have joust make one: put cluster('dev', default=True) in the Tiltfile.",
	}
}

func productOf(name string, cluster *clientcmdapi.Cluster, home string) Product {
	switch name {
	case "kind":
		return ProductKind
	case "orbstack":
		return ProductOrbStack
	}
	for _, known := range []struct {
		prefix  string
		product Product
	}{
		{"kind-", ProductKind}, {"k3d-", ProductK3d}, {"minikube", ProductMinikube},
		{"docker-desktop", ProductDockerDesktop}, {"docker-for-desktop-cluster", ProductDockerDesktop},
		{"microk8s", ProductMicroK8s}, {"api-crc-testing", ProductCRC}, {"krucible-", ProductKrucible},
		{"rancher-desktop", ProductRancherDesktop}, {"colima", ProductColima},
		{"gke_", ProductGKE}, {"arn:aws:eks:", ProductEKS},
	} {
		if strings.HasPrefix(name, known.prefix) {
			return known.product
		}
	}
	under := func(path, dir string) bool {
		return home != "" && strings.HasPrefix(path, filepath.Join(home, dir)+string(filepath.Separator))
	}
	switch {
	case strings.HasPrefix(name, JoustPrefix) && strings.HasPrefix(cluster.Server, "https://127.0.0.1:"):
		return ProductJoust
	case strings.HasSuffix(name, ".eksctl.io"):
		return ProductEKS
	case under(cluster.LocationOfOrigin, ".config/k3d"):
		return ProductK3d
	case strings.HasPrefix(filepath.Base(cluster.LocationOfOrigin), "kind-config-"):
		return ProductKind
	case under(cluster.CertificateAuthority, ".minikube"):
		return ProductMinikube
	}
	return ProductUnknown
}
