package claudie

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func (r *reader) convert() {
	for i, p := range r.spec.Providers {
		if r.provider(p.Name) != &r.spec.Providers[i] {
			r.fault(r.place("spec.providers", i), "there are two providers named %q", p.Name)
		}
	}
	r.convertPools()
	for i := range r.spec.Kubernetes.Clusters {
		r.convertCluster(&r.spec.Kubernetes.Clusters[i], r.place("spec.kubernetes.clusters", i))
	}
	for i, role := range r.spec.LoadBalancers.Roles {
		r.Objects = append(r.Objects, &joustv1.LoadBalancerRole{ObjectMeta: r.meta(role.Name, r.place("spec.loadBalancers.roles", i)), Spec: role.local()})
	}
	for i, b := range r.spec.LoadBalancers.Clusters {
		r.convertBalancer(b, r.place("spec.loadBalancers.clusters", i))
	}
}

// provider returns the first of that name, or nil.
func (r *reader) provider(name string) *provider {
	if i := slices.IndexFunc(r.spec.Providers, func(p provider) bool { return p.Name == name }); i >= 0 {
		return &r.spec.Providers[i]
	}
	return nil
}

func (r *reader) providerType(name string) string {
	if p := r.provider(name); p != nil {
		return p.ProviderType
	}
	return ""
}

func (r *reader) checkProvider(name, place, user string) {
	if r.provider(name) != nil {
		return
	}
	var names []string
	for _, p := range r.spec.Providers {
		names = append(names, p.Name)
	}
	r.fault(place, "%s: there is no provider named %q%s", user, name, usererr.DidYouMean(name, names))
}

func (r *reader) convertCluster(c *cluster, place string) {
	if len(c.Pools.Control) == 0 {
		r.fault(place, "the cluster %s needs a control pool", c.Name)
	}
	spec := joustv1.LocalClusterSpec{
		Control: c.Pools.Control, Compute: c.Pools.Compute, Driver: r.Driver, Version: cmp.Or(r.Version, c.Version), Network: c.Network,
		Notices: r.noticesOf(c),
	}
	if network, err := netip.ParsePrefix(c.Network); err == nil {
		spec.Network = network.Masked().String()
	}
	if proxy := c.InstallationProxy; proxy != nil {
		if spec.Proxy = (&joustv1.NodeProxy{Mode: proxy.Mode}); proxy.Mode == joustv1.ProxyOn {
			spec.Proxy.Endpoint, spec.Proxy.NoProxy = withoutUser(proxy.Endpoint), proxy.NoProxy
		}
	}
	r.Objects = append(r.Objects, &joustv1.LocalCluster{ObjectMeta: r.meta(c.Name, place), Spec: spec})
}

// withoutUser drops the user and password of a URL, even of one that does not parse.
func withoutUser(address string) string {
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return address
	}
	for _, scheme := range []string{"https://", "socks5://"} {
		if strings.HasPrefix(address, scheme) {
			return scheme + address[at+1:]
		}
	}
	return "http://" + address[at+1:]
}

func (role role) local() joustv1.LoadBalancerRoleSpec {
	spec := joustv1.LoadBalancerRoleSpec{
		Protocol: role.Protocol, Port: role.Port, MovablePort: true, TargetPort: role.TargetPort, TargetPools: role.TargetPools,
	}
	if !spec.IsAPI() {
		spec.ProxyProtocol = role.Protocol != joustv1.RoleUDP && (role.Settings == nil || role.Settings.ProxyProtocol)
		spec.StickySessions = role.Settings != nil && role.Settings.StickySessions
	}
	return spec
}

func (r *reader) convertBalancer(b balancer, place string) {
	if b.DNS.Provider != "" {
		r.checkProvider(b.DNS.Provider, place, "the load balancer "+b.Name)
	}
	for i, name := range b.Pools {
		if r.pools[name] == nil {
			r.fault(place, "the load balancer %s: there is no node pool named %q", b.Name, name)
		} else if slices.Index(b.Pools, name) < i {
			r.fault(place, "the load balancer %s lists the pool %s twice", b.Name, name)
		}
	}
	r.Objects = append(r.Objects, &joustv1.ClusterLoadBalancer{ObjectMeta: r.meta(b.Name, place), Spec: b.local()})
}

func (b balancer) local() joustv1.LoadBalancerSpec {
	spec := joustv1.LoadBalancerSpec{Cluster: b.TargetedK8s, Roles: b.Roles, Hostname: dnsName(b.DNS.Hostname), Zone: dnsName(b.DNS.DNSZone)}
	for _, name := range b.DNS.AlternativeNames {
		spec.AlternativeNames = append(spec.AlternativeNames, dnsName(name))
	}
	return spec
}

func dnsName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
