package v1alpha1

import (
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// These keep a node's name, CLUSTER-POOL-N, within a DNS label.
const (
	maxClusterName = 28
	maxPoolName    = 14
)

// Validate implements apis.Validator.
func (o *LocalCluster) Validate() field.ErrorList {
	c, s, at := &checker{}, &o.Spec, field.NewPath("spec")
	c.shortName(o.Name, maxClusterName)
	c.forbid(o.Name == tiltv1.ClusterNameDefault || o.Name == tiltv1.ClusterNameDocker, field.NewPath("metadata", "name"),
		"default and docker stand for the current context and the Docker engine; choose another name")
	c.distinct(at.Child("control"), s.Control)
	c.distinct(at.Child("compute"), s.Compute)
	oneOf(c, at.Child("driver"), s.Driver, DriverAuto, DriverNamespace, DriverDocker)
	oneOf(c, at.Child("autoscaler"), s.Autoscaler, AutoscalerBuiltin, AutoscalerExternal, AutoscalerOff)
	if s.Version != "" && !isKubernetesVersion(s.Version) {
		c.add(field.Invalid(at.Child("version"), s.Version, "must be a Kubernetes version, such as 1.34 or 1.34.3"))
	}
	if s.Network != "" {
		c.parsed(at.Child("network"), s.Network, checkNodeNetwork(s.Network))
	}
	if s.Proxy != nil {
		c.nodeProxy(at.Child("proxy"), s.Proxy)
	}
	for i, notice := range s.Notices {
		c.require(notice.Type != "", at.Child("notices").Index(i).Child("type"), "")
		oneOf(c, at.Child("notices").Index(i).Child("type"), notice.Type, NoticeWarning, NoticeRefusal)
	}
	return c.errs
}

func (c *checker) shortName(name string, longest int) {
	if len(name) > longest || len(validation.IsDNS1123Label(name)) > 0 {
		c.add(field.Invalid(field.NewPath("metadata", "name"), name,
			fmt.Sprintf("must be 1 to %d lower-case letters, digits or '-', with no '-' at either end", longest)))
	}
}

func (c *checker) distinct(at *field.Path, names []string) {
	seen := map[string]bool{}
	for i, name := range names {
		unique(c, at.Index(i), seen, name)
	}
}

func isKubernetesVersion(text string) bool {
	parts := strings.Split(strings.TrimPrefix(text, "v"), ".")
	for _, part := range parts {
		if _, err := strconv.ParseUint(part, 10, 16); err != nil {
			return false
		}
	}
	return len(parts) == 2 || len(parts) == 3
}

func checkNodeNetwork(text string) error {
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !network.Addr().Is4() || !network.Addr().IsGlobalUnicast():
		return fmt.Errorf("must be a range of IPv4 host addresses, such as %s", DefaultNodeNetwork)
	case network.Bits() > 24:
		return fmt.Errorf("must be a /24 or larger, such as %s", DefaultNodeNetwork)
	case network != network.Masked():
		return fmt.Errorf("must start at its first address: %s", network.Masked())
	}
	for _, taken := range [][2]string{{"10.244.0.0/16", "pods"}, {"10.96.0.0/16", "Services"}} {
		if network.Overlaps(netip.MustParsePrefix(taken[0])) {
			return fmt.Errorf("must not overlap %s, which is for %s", taken[0], taken[1])
		}
	}
	return nil
}

// nodeProxy never quotes the endpoint, which may hold a password.
func (c *checker) nodeProxy(at *field.Path, p *NodeProxy) {
	oneOf(c, at.Child("mode"), p.Mode, ProxyOn, ProxyOff, ProxyDefault)
	c.forbid(p.Mode != ProxyOn && (p.Endpoint != "" || p.NoProxy != ""), at, "only the mode on takes an endpoint and exempt hosts")
	c.forbid(strings.ContainsFunc(p.NoProxy, func(r rune) bool { return r < ' ' }), at.Child("noProxy"), "must have no line break or control character")
	if p.Endpoint == "" {
		return
	}
	switch address, err := url.Parse(p.Endpoint); {
	case strings.Contains(p.Endpoint, "@"):
		c.add(field.Forbidden(at.Child("endpoint"), "a user and password would show in the API; put them in HTTPS_PROXY, and use the mode default"))
	case err != nil || address.Host == "":
		c.add(field.Invalid(at.Child("endpoint"), field.OmitValueType{}, "must be a URL, such as http://proxy.example:3128"))
	}
}
