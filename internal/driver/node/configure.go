package node

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

// configuration collects the files of one box. Programs run in the folder that holds them.
type configuration struct {
	site  *Site
	spec  box.Spec
	files map[string][]byte
	err   error
}

func (s *Site) configure(hostname string, user pkix.Name) *configuration {
	c := &configuration{site: s, spec: box.Spec{Hostname: hostname}, files: map[string][]byte{"ca.crt": s.current().Authority.Certificate}}
	c.kubeconfig(box.Kubeconfig, user)
	return c
}

func (c *configuration) hub() string { return c.site.Address(0).String() }

func (c *configuration) kubeconfig(file string, user pkix.Name) {
	data, err := c.site.current().Authority.kubeconfig("local", fmt.Sprintf("https://%s:%d", c.hub(), box.APIPort), "", user)
	c.files[file], c.err = data, errors.Join(c.err, err)
}

// keyPair adds NAME.crt and NAME.key.
func (c *configuration) keyPair(name string, subject pkix.Name, hosts ...string) {
	certificate, key, err := c.site.current().Authority.issue(subject, hosts...)
	c.files[name+".crt"], c.files[name+".key"], c.err = certificate, key, errors.Join(c.err, err)
}

func (c *configuration) text(file, format string, args ...any) {
	c.files[file] = fmt.Appendf(nil, format, args...)
}

func (c *configuration) json(file string, value any) {
	data, err := json.Marshal(value)
	c.files[file], c.err = data, errors.Join(c.err, err)
}

func (c *configuration) setup(format string, args ...any) {
	c.spec.Setup = append(c.spec.Setup, fmt.Sprintf(format, args...))
}

// run adds a program. None of its arguments may hold a space.
func (c *configuration) run(afterAPI bool, format string, args ...any) *box.Program {
	c.spec.Programs = append(c.spec.Programs, box.Program{Args: strings.Fields(fmt.Sprintf(format, args...)), AfterAPI: afterAPI})
	return &c.spec.Programs[len(c.spec.Programs)-1]
}

func (c *configuration) launch(name string, slot int) (launch, error) {
	c.json(box.SpecFile, c.spec)
	c.files[box.TroubleFile] = nil
	return launch{name: name, address: c.site.Address(slot), files: c.files}, c.err
}

func podNetwork(slot int) string { return fmt.Sprintf("10.244.%d.0/24", slot) }

const runtimeSocket = "/run/containerd/containerd.sock"

const forwarding = "echo 1 >/proc/sys/net/ipv4/ip_forward"

func (s *Site) hubLaunch(withDoor bool) (launch, error) {
	c, r := s.configure(hubName, administrator), s.current()
	c.spec.Hub = &box.Hub{Network: r.Network, Token: r.Token}
	if s.Driver == DriverNamespace {
		c.spec.Hub.Published = r.Ports
		c.setup("ip link set lo up; ip link add %s address 02:00:00:00:00:01 type bridge; ip addr add %s/%d dev %[1]s; ip link set %[1]s up",
			bridge, c.hub(), r.Network.Bits())
		// Link-local addresses are spared, so that pods do not reach the host's metadata service.
		for _, inside := range []string{r.Network.String(), PodNetwork, ServiceNetwork, "169.254.0.0/16"} {
			c.setup("iptables -t nat -A PREROUTING -d %s -j RETURN", inside)
		}
		c.setup("iptables -t nat -A PREROUTING -p tcp -j REDIRECT --to-ports %d", box.EgressPort)
	}
	// Every slot has its route from the start, so nodes come and go with no word to the hub.
	var routes strings.Builder
	for slot := FirstSlot; slot <= LastSlot; slot++ {
		fmt.Fprintf(&routes, "route add %s via %s\n", podNetwork(slot), s.Address(slot))
		if slot <= LastControlSlot {
			c.spec.Hub.Controls = append(c.spec.Hub.Controls, s.Address(slot))
		}
	}
	c.text("routes", "%s", &routes)
	c.setup("%s; ip -batch routes; for f in /proc/sys/net/ipv4/conf/*/send_redirects; do echo 0 >$f; done", forwarding)

	c.keyPair("etcd", pkix.Name{CommonName: "etcd"}, c.hub(), "127.0.0.1")
	c.run(false, `etcd --data-dir %s/etcd --listen-client-urls https://%s:2379 --advertise-client-urls https://%[2]s:2379
		--listen-peer-urls http://127.0.0.1:2380 --cert-file etcd.crt --key-file etcd.key --trusted-ca-file ca.crt --client-cert-auth
		--election-timeout 500`, box.Root, c.hub())
	c.text("Corefile", `. {
  bind %s
  kubernetes cluster.local in-addr.arpa {
    kubeconfig %s local
    fallthrough in-addr.arpa
  }
  forward . 127.0.0.1:%d
}
`, c.hub(), box.Kubeconfig, box.ResolverPort)
	c.run(true, "coredns -conf Corefile")
	if withDoor {
		c.spec.Hub.Gateway = s.Address(0).Prev()
	}
	l, err := c.launch(hubName, 0)
	l.published = maps.Clone(r.Ports)
	if withDoor {
		l.door = &box.Door{Port: r.Ports[box.RegistryPort], User: os.Geteuid(), Hub: s.Address(0), Token: r.Token}
		delete(l.published, box.RegistryPort)
	}
	return l, err
}

func (s *Site) nodeLaunch(n Node) (launch, error) {
	user := pkix.Name{CommonName: "joust:box"} // who may only ask whether the API server is ready
	if n.Control {
		user = administrator
	}
	c := s.configure(n.Name, user)
	c.text(box.ResolverFile, "nameserver %s\n", c.hub())
	c.spec.Node = new(n.size())
	if s.Driver == DriverNamespace {
		c.setup("ip link set lo up; ip addr add %s/%d dev %s; ip link set %[3]s up; ip route add default via %s",
			s.Address(n.Slot), s.current().Network.Bits(), uplink, c.hub())
	}
	c.setup("%s; ip route add %s via %s", forwarding, PodNetwork, c.hub())
	c.setup("iptables -t nat -A POSTROUTING -s %s ! -d %s -j MASQUERADE", podNetwork(n.Slot), PodNetwork)
	if n.Control {
		c.controlPlane(n)
	}
	c.runtime(n)
	c.kubelet(n)
	c.kubeconfig("proxy.kubeconfig", pkix.Name{CommonName: "system:kube-proxy"})
	c.run(true, `kube-proxy --kubeconfig proxy.kubeconfig --cluster-cidr %s --bind-address %s --iptables-min-sync-period 100ms
		--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0`, PodNetwork, s.Address(n.Slot))
	l, err := c.launch(n.Name, n.Slot)
	l.image = n.Image
	return l, err
}

// servingFile has the API server's certificate and its key, so that they change together.
const servingFile = "serving.pem"

func (s *Site) servingCertificate(n Node) ([]byte, error) {
	certificate, key, err := s.current().Authority.issue(pkix.Name{CommonName: "kube-apiserver"},
		append([]string{"127.0.0.1", "localhost", "10.96.0.1", s.Address(0).String(), s.Address(n.Slot).String(), "kubernetes",
			"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}, n.APINames...)...)
	return append(certificate, key...), err
}

func (c *configuration) controlPlane(n Node) {
	address := c.site.Address(n.Slot).String()
	serving, err := c.site.servingCertificate(n)
	c.files[servingFile], c.err = serving, errors.Join(c.err, err)
	c.files["accounts.key"] = c.site.current().Authority.AccountKey
	c.keyPair("apiserver", pkix.Name{CommonName: "kube-apiserver", Organization: administrator.Organization})
	c.keyPair("front", pkix.Name{CommonName: "front-proxy"})
	// Over an etcd as old as conda-forge's, the watch cache fails each watch that names no version. Fairness only costs idle time here.
	c.run(false, `kube-apiserver --advertise-address %s --service-cluster-ip-range %s --allow-privileged
		--watch-cache=false --enable-priority-and-fairness=false --profiling=false
		--etcd-servers https://%s:2379 --etcd-cafile ca.crt --etcd-certfile apiserver.crt --etcd-keyfile apiserver.key
		--tls-cert-file %[4]s --tls-private-key-file %[4]s --client-ca-file ca.crt
		--authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction
		--kubelet-client-certificate apiserver.crt --kubelet-client-key apiserver.key --kubelet-preferred-address-types InternalIP
		--service-account-key-file accounts.key --service-account-signing-key-file accounts.key
		--service-account-issuer https://kubernetes.default.svc
		--proxy-client-cert-file front.crt --proxy-client-key-file front.key --requestheader-client-ca-file ca.crt
		--requestheader-allowed-names front-proxy --requestheader-username-headers X-Remote-User
		--requestheader-group-headers X-Remote-Group --requestheader-extra-headers-prefix X-Remote-Extra-`, address, ServiceNetwork, c.hub(), servingFile)
	// Leases are short, since a control node that is replaced or restarted hands nothing over.
	const common = `--kubeconfig box.kubeconfig --secure-port 0 --kube-api-qps 200
		--leader-elect-lease-duration 8s --leader-elect-renew-deadline 7s --leader-elect-retry-period 1s`
	c.run(true, "kube-controller-manager %s --service-account-private-key-file accounts.key --root-ca-file ca.crt", common)
	c.run(true, "kube-scheduler %s", common)
}

// runtime sets up containerd. Cgroups are off, since a box may have no right to them, so limits are not enforced.
func (c *configuration) runtime(n Node) {
	plugins := imagePlugins
	if c.site.Driver == DriverNamespace {
		plugins = pluginDir(c.site.Env)
	}
	r := c.site.current()
	var mirrors strings.Builder
	for _, port := range slices.Compact(slices.Sorted(slices.Values(append([]int{r.Ports[box.RegistryPort]}, r.FormerRegistryPorts...)))) {
		fmt.Fprintf(&mirrors, "  registry.mirrors.%q.endpoint = [\"http://%s:%d\"]\n", registryAt(port), c.hub(), box.RegistryPort)
	}
	c.text("containerd.toml", `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "%[1]s/%[2]s"
  disable_cgroup = true
  disable_apparmor = true
  restrict_oom_score_adj = true
  cni = {bin_dir = %[3]q, conf_dir = "%[4]s"}
%[5]s`, c.site.Registry(), box.SandboxRepository+":"+box.SandboxTag, plugins, box.ConfigDir+"/cni", &mirrors)
	c.json("cni/pods.conflist", map[string]any{"cniVersion": "0.4.0", "name": "pods", "plugins": []map[string]any{
		{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
			"ipam": map[string]string{"type": "host-local", "subnet": podNetwork(n.Slot), "dataDir": "/run/cni-addresses"}},
		{"type": "portmap", "capabilities": map[string]bool{"portMappings": true}},
	}})
	c.run(false, "containerd --config containerd.toml").Env = exempt(n.ProxyEnv, r.Network.String())
}

// exempt keeps the cluster's own network, and so its registry, from a proxy.
func exempt(proxyEnv []string, network string) []string {
	if len(proxyEnv) == 0 {
		return nil
	}
	direct := strings.TrimPrefix(cmp.Or(getenv(proxyEnv, "NO_PROXY"), getenv(proxyEnv, "no_proxy"))+","+network, ",")
	env := slices.DeleteFunc(slices.Clone(proxyEnv), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "NO_PROXY=") })
	return append(env, "NO_PROXY="+direct)
}

func (c *configuration) kubelet(n Node) {
	address := c.site.Address(n.Slot).String()
	user := pkix.Name{CommonName: "system:node:" + n.Name, Organization: []string{"system:nodes"}}
	c.kubeconfig("kubelet.kubeconfig", user)
	c.keyPair("kubelet", user, n.Name, address)
	c.json("kubelet.json", map[string]any{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"address": address, "tlsCertFile": "kubelet.crt", "tlsPrivateKeyFile": "kubelet.key",
		"authentication":           map[string]any{"x509": map[string]string{"clientCAFile": "ca.crt"}},
		"containerRuntimeEndpoint": "unix://" + runtimeSocket,
		"providerID":               n.ProviderID, "registerWithTaints": n.Taints,
		"clusterDNS": []string{c.hub()}, "clusterDomain": "cluster.local", "resolvConf": box.ConfigDir + "/" + box.ResolverFile,
		"cgroupsPerQOS": false, "enforceNodeAllocatable": []string{}, "failSwapOn": false, "failCgroupV1": false,
		// It then goes on when a limit or an OOM score cannot be set.
		"featureGates": map[string]bool{"KubeletInUserNamespace": true},
		// The disk and the memory are the host's, and not the kubelet's to manage.
		"evictionHard": map[string]string{"nodefs.available": "0%"}, "imageGCHighThresholdPercent": 100, "imageMaximumGCAge": "24h",
		"maxPods":         maxPods,
		"registryPullQPS": 0, "podLogsDir": box.LogDir + "/pods", "volumePluginDir": box.Root + "/volume-plugins",
	})
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if kubeletMaySet(key) {
			labels = append(labels, key+"="+n.Labels[key])
		}
	}
	kubelet := c.run(true, "kubelet --config kubelet.json --kubeconfig kubelet.kubeconfig --node-ip %s --node-labels=%s", address, strings.Join(labels, ","))
	kubelet.AfterFile, kubelet.Excuse = runtimeSocket, "validate service connection"
}

// kubeletMaySet reports whether NodeRestriction lets a node give itself a label.
func kubeletMaySet(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	within := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return !within("kubernetes.io") && !within("k8s.io") || within("node.kubernetes.io") ||
		key == corev1.LabelTopologyRegion || key == corev1.LabelTopologyZone
}
