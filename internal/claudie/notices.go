package claudie

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// What Claudie accepts.
var (
	providerTypes   = []string{"aws", "azure", "cloudflare", "cloudrift", "exoscale", "gcp", "hetzner", "oci", "openstack", "ovh", "verda"}
	typesWithSpot   = []string{"aws", "azure", "gcp", "oci", "verda"}
	typesWithoutDNS = []string{"cloudrift", "openstack", "verda"}
	versions        = []string{"1.34", "1.35", "1.36"}
)

const (
	maxProviderName   = 15
	minDiskSize       = 50
	firstReservedPort = 64512
	maxRoles          = 1018
)

// review collects what one cluster's description asks that has no meaning here.
type review struct {
	*reader
	notices []joustv1.ClusterNotice
}

func (v *review) note(typ, reason, message string) {
	if notice := (joustv1.ClusterNotice{Type: typ, Reason: reason, Message: message}); !slices.Contains(v.notices, notice) {
		v.notices = append(v.notices, notice)
	}
}

func (v *review) warnIf(applies bool, reason, format string, args ...any) {
	if applies {
		v.note(joustv1.NoticeWarning, reason, fmt.Sprintf(format, args...))
	}
}

func (v *review) refuseIf(applies bool, reason, format string, args ...any) {
	if applies {
		v.note(joustv1.NoticeRefusal, reason, fmt.Sprintf(format, args...))
	}
}

// cloudRule marks what works here, but not in a cloud.
func (v *review) cloudRule(broken bool, format string, args ...any) {
	v.warnIf(broken, "CloudRule", "Claudie would reject this: "+format, args...)
}

func (r *reader) noticesOf(c *cluster) []joustv1.ClusterNotice {
	v := &review{reader: r}
	v.version(c)
	v.size(c)
	v.proxy(c)
	for _, name := range slices.Concat(c.Pools.Control, c.Pools.Compute) {
		if p := r.pools[name]; p != nil {
			v.nodes(p)
			v.poolRules(p)
		}
	}
	for _, b := range r.spec.LoadBalancers.Clusters {
		if b.TargetedK8s == c.Name {
			v.balancer(b)
		}
	}
	v.cloudRule(len(r.spec.LoadBalancers.Roles) > maxRoles, "there are more than %d roles", maxRoles)
	v.warnIf(true, "AddonsOmitted", "Cilium, Longhorn and the scrape configuration are not installed")
	return v.notices
}

func (v *review) version(c *cluster) {
	v.warnIf(v.Version != "" && v.Version != c.Version, "VersionSubstituted", "it runs Kubernetes %s in place of the file's %q", v.Version, c.Version)
	known := slices.ContainsFunc(versions, func(minor string) bool { return strings.HasPrefix(strings.TrimPrefix(c.Version, "v")+".", minor+".") })
	v.cloudRule(!known, "the version %q is not from %s to %s", c.Version, versions[0], versions[len(versions)-1])
}

// size counts the whole manifest against max_nodes, since its clusters share one machine.
func (v *review) size(c *cluster) {
	all := 0
	for _, sibling := range v.spec.Kubernetes.Clusters {
		start, _ := v.countNodes(slices.Concat(sibling.Pools.Control, sibling.Pools.Compute))
		all += start
	}
	v.refuseIf(all > v.MaxNodes, "TooManyNodes", "its manifest would start %d nodes on this machine, and max_nodes is %d. Lower the counts, or raise max_nodes", all, v.MaxNodes)
	_, most := v.countNodes(c.Pools.Compute)
	v.warnIf(most > clusterplan.MaxComputeNodes, "NodeLimit", "its compute pools may grow to %d nodes, and a local cluster holds %d", most, clusterplan.MaxComputeNodes)
}

func (v *review) countNodes(pools []string) (start, most int) {
	for _, name := range pools {
		if p := v.pools[name]; p != nil {
			first, last := p.size()
			start, most = start+first, most+last
		}
	}
	return start, most
}

func (v *review) proxy(c *cluster) {
	if p := c.InstallationProxy; p != nil && p.Mode == joustv1.ProxyOn {
		v.warnIf(withoutUser(p.Endpoint) != p.Endpoint, "CredentialsIgnored", "the proxy's user and password are dropped. Put them in HTTPS_PROXY, and use the mode default")
	} else if p != nil {
		v.warnIf(p.Endpoint != "" || p.NoProxy != "", "ProxyIgnored", "only the mode on uses the proxy's endpoint and noProxy")
	}
}

// nodes is about a pool that starts some.
func (v *review) nodes(p *pool) {
	if d := p.dynamic; d != nil {
		v.warnIf(true, "CloudSimulated", "the pool %s runs on this machine: its provider and server type are only labels, and its image, disk and network are not used", p.Name)
		v.warnIf(d.MachineSpec.hasGPUs(), "NoGPU", "the nodes of the pool %s have no GPU", p.Name)
		return
	}
	v.refuseIf(!v.LocalStatic, "StaticPool", "the pool %s is made of other machines. Pass static='local' to run a local node for each", p.Name)
	v.warnIf(v.LocalStatic, "StaticSimulated", "each machine of the pool %s is a local node, and none is contacted", p.Name)
	usesSSH := p.static.SSHPort
	for _, node := range p.static.Nodes {
		usesSSH = usesSSH || node.SecretRef || node.Username
	}
	v.warnIf(bool(usesSSH), "SSHIgnored", "the keys, users and SSH port of the pool %s are not used", p.Name)
}

func (m machineSpec) hasGPUs() bool { return m.GPU > 0 || m.GPUCount > 0 }

func (v *review) poolRules(p *pool) {
	d := p.dynamic
	if d == nil {
		v.staticRules(p.static)
		return
	}
	v.provider(d.ProviderSpec.Name)
	typ := v.providerType(d.ProviderSpec.Name)
	v.cloudRule(d.StorageDiskSize != 0 && d.StorageDiskSize < minDiskSize, "the disk size of the pool %s is neither 0 nor %d or more", p.Name, minDiskSize)
	v.cloudRule(d.ServerType == "", "the pool %s has no serverType", p.Name)
	v.cloudRule(d.Image == "", "the pool %s has no image", p.Name)
	v.cloudRule(d.ProviderSpec.Region == "", "the pool %s has no region", p.Name)
	v.cloudRule(typ == "gcp" && d.MachineSpec.hasGPUs() && d.MachineSpec.GPUType == "", "the pool %s has GPUs on gcp and no nvidiaGpuType", p.Name)
	v.cloudRule(d.Spot && !slices.Contains(typesWithSpot, typ), "the pool %s is spot, which %s does not offer", p.Name, typ)
}

func (v *review) staticRules(s *staticPool) {
	uses := v.clusterUses(s.Name)
	for _, b := range v.spec.LoadBalancers.Clusters {
		if slices.Contains(b.Pools, s.Name) {
			uses++
		}
	}
	v.cloudRule(uses > 1, "the static pool %s is used more than once", s.Name)
	listings := map[string]int{}
	for _, other := range v.spec.NodePools.Static {
		for _, node := range other.Nodes {
			listings[node.Endpoint]++
		}
	}
	for _, node := range s.Nodes {
		_, err := netip.ParseAddr(node.Endpoint)
		v.cloudRule(err != nil, "an endpoint of the pool %s is no IP address", s.Name)
		v.cloudRule(listings[node.Endpoint] > 1, "an endpoint of the pool %s is listed more than once", s.Name)
	}
}

func (v *review) provider(name string) {
	p := v.reader.provider(name)
	if p == nil {
		return
	}
	v.refuseIf(!slices.Contains(providerTypes, p.ProviderType), "UnknownProvider", "the provider %s has the type %q, which is not one of %s",
		name, p.ProviderType, strings.Join(providerTypes, ", "))
	v.warnIf(bool(p.SecretRef), "CredentialsIgnored", "the secret of the provider %s is never read", name)
	v.warnIf(bool(p.TemplatesRef || p.Templates), "TemplatesIgnored", "the templates of the provider %s are not used", name)
	v.cloudRule(len(name) > maxProviderName, "the name of the provider %s has more than %d characters", name, maxProviderName)
}

func (v *review) balancer(b balancer) {
	v.warnIf(true, "LoadBalancerInProcess", "%s runs in the daemon, and its pools start no nodes", b.Name)
	local := joustv1.ClusterLoadBalancer{ObjectMeta: metav1.ObjectMeta{Name: b.Name}, Spec: b.local()}
	v.warnIf(true, "DNSLocal", "%s gets no DNS record; its name is %s", b.Name, local.Hosts()[0])
	v.provider(b.DNS.Provider)
	typ := v.providerType(b.DNS.Provider)
	v.cloudRule(slices.Contains(typesWithoutDNS, typ), "%s has its DNS on %s, which offers none", b.Name, typ)
	for _, name := range b.Pools {
		if p := v.pools[name]; p != nil {
			v.poolRules(p)
		}
	}
	for _, role := range v.spec.LoadBalancers.Roles {
		if !slices.Contains(b.Roles, role.Name) {
			continue
		}
		v.cloudRule(role.TargetPort == joustv1.APIServerPort && role.Port != joustv1.APIServerPort, "the API role %s must have port 6443", role.Name)
		v.cloudRule(role.Port >= firstReservedPort, "the port of the role %s is %d or more", role.Name, firstReservedPort)
		v.warnIf(role.Protocol == joustv1.RoleUDP && role.Settings != nil && role.Settings.ProxyProtocol,
			"ProxyProtocolIgnored", "the role %s is udp, which gets no PROXY header", role.Name)
	}
}
