package clusterplan

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// specimen is a valid description with one of everything.
type specimen struct {
	Objects
	dev         *joustv1.LocalCluster
	heads, work *joustv1.NodePool
	api, web    *joustv1.LoadBalancerRole
	front, edge *joustv1.ClusterLoadBalancer
}

func newSpecimen() *specimen {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	s := &specimen{
		dev:   &joustv1.LocalCluster{ObjectMeta: meta("dev"), Spec: joustv1.LocalClusterSpec{Control: []string{"heads"}, Compute: []string{"work"}, Default: true, Version: "v1.34.3"}},
		heads: &joustv1.NodePool{ObjectMeta: meta("heads"), Spec: joustv1.NodePoolSpec{Count: new(int32(14))}},
		work:  &joustv1.NodePool{ObjectMeta: meta("work"), Spec: joustv1.NodePoolSpec{Min: new(int32(0)), Max: new(int32(236))}},
		api:   &joustv1.LoadBalancerRole{ObjectMeta: meta("api"), Spec: joustv1.LoadBalancerRoleSpec{Port: 7443, TargetPort: 6443, TargetPools: []string{"heads"}}},
		web:   &joustv1.LoadBalancerRole{ObjectMeta: meta("web"), Spec: joustv1.LoadBalancerRoleSpec{Port: 8080, TargetPort: 30080, TargetPools: []string{"work"}}},
		front: &joustv1.ClusterLoadBalancer{ObjectMeta: meta("front"), Spec: joustv1.LoadBalancerSpec{Cluster: "dev", Roles: []string{"api"}}},
		edge:  &joustv1.ClusterLoadBalancer{ObjectMeta: meta("edge"), Spec: joustv1.LoadBalancerSpec{Cluster: "dev", Roles: []string{"web"}, AlternativeNames: []string{"www"}}},
	}
	for _, obj := range []apis.Object{s.dev, s.heads, s.work, s.api, s.web, s.front, s.edge} {
		if defaulter, ok := obj.(apis.Defaulter); ok {
			defaulter.Default()
		}
		s.Add(obj)
	}
	return s
}

func (s *specimen) addCluster(name string) *joustv1.LocalCluster {
	c := apis.Clone(s.dev)
	c.Name = name
	s.Add(c)
	return c
}

func TestCheckRefusesEachFault(t *testing.T) {
	for want, spoil := range map[string]func(*specimen){
		"LocalCluster dev: another has the same name":       func(s *specimen) { s.addCluster("dev") },
		"NodePool work: another has the same name":          func(s *specimen) { s.Add(s.work) },
		"LoadBalancerRole web: another has the same name":   func(s *specimen) { s.Add(s.web) },
		"LoadBalancer edge: another has the same name":      func(s *specimen) { s.Add(s.edge) },
		"two: dev is the default already":                   func(s *specimen) { s.addCluster("two") },
		"docker: name: Forbidden":                           func(s *specimen) { s.addCluster("docker") },
		"default: name: Forbidden":                          func(s *specimen) { s.addCluster("default") },
		`x": must be 1 to 28`:                               func(s *specimen) { s.addCluster(strings.Repeat("x", 29)) },
		`y": must be 1 to 28`:                               func(s *specimen) { s.edge.Name = strings.Repeat("y", 29) },
		"must be 1 to 14":                                   func(s *specimen) { s.work.Name = strings.Repeat("x", 15) },
		`no node pool named "workk" (did you mean "work"?)`: func(s *specimen) { s.dev.Spec.Compute = []string{"workk"} },
		"work: no cluster uses it":                          func(s *specimen) { s.dev.Spec.Compute = nil },
		"compute[1]: Duplicate":                             func(s *specimen) { s.dev.Spec.Compute = []string{"work", "work"} },
		"control[1]: Duplicate":                             func(s *specimen) { s.dev.Spec.Control = []string{"heads", "heads"} },
		"driver: Unsupported":                               func(s *specimen) { s.dev.Spec.Driver = "kind" },
		"autoscaler: Unsupported":                           func(s *specimen) { s.dev.Spec.Autoscaler = "on" },
		"version: Invalid":                                  func(s *specimen) { s.dev.Spec.Version = "latest" },
		"notices[0].type: Unsupported":                      func(s *specimen) { s.dev.Spec.Notices = []joustv1.ClusterNotice{{Type: "Hint"}} },

		`"fd00::/64": must be a range of IPv4`:   func(s *specimen) { s.dev.Spec.Network = "fd00::/64" },
		`"127.0.0.0/24": must be a range`:        func(s *specimen) { s.dev.Spec.Network = "127.0.0.0/24" },
		`"10.1.0.0": must be a range`:            func(s *specimen) { s.dev.Spec.Network = "10.1.0.0" },
		"must be a /24 or larger":                func(s *specimen) { s.dev.Spec.Network = "10.1.0.0/25" },
		"its first address: 10.1.0.0/24":         func(s *specimen) { s.dev.Spec.Network = "10.1.0.7/24" },
		"must not overlap 10.244.0.0/16":         func(s *specimen) { s.dev.Spec.Network = "10.128.0.0/9" },
		"must not overlap 10.96.0.0/16":          func(s *specimen) { s.dev.Spec.Network = "10.96.7.0/24" },
		"proxy.mode: Unsupported":                func(s *specimen) { s.dev.Spec.Proxy = &joustv1.NodeProxy{Mode: "auto"} },
		"only the mode on takes an endpoint":     func(s *specimen) { s.dev.Spec.Proxy = &joustv1.NodeProxy{Mode: "off", Endpoint: "http://p"} },
		"endpoint: Invalid value: must be a URL": func(s *specimen) { s.dev.Spec.Proxy = &joustv1.NodeProxy{Mode: "on", Endpoint: "p:1"} },
		"endpoint: Forbidden: a user":            func(s *specimen) { s.dev.Spec.Proxy = &joustv1.NodeProxy{Mode: "on", Endpoint: "http://a:b@p"} },
		"noProxy: Forbidden":                     func(s *specimen) { s.dev.Spec.Proxy = &joustv1.NodeProxy{Mode: "on", NoProxy: "a\nb"} },

		"work: count: Forbidden: give either":     func(s *specimen) { s.work.Spec.Count = new(int32(1)) },
		"heads: count: Required":                  func(s *specimen) { s.heads.Spec.Count = nil },
		"work: count: Required":                   func(s *specimen) { s.work.Spec.Min = nil },
		"must not be more than max":               func(s *specimen) { *s.work.Spec.Min = 237 },
		"min: Invalid value: -1":                  func(s *specimen) { *s.work.Spec.Min = -1 },
		"max: Invalid value: 256":                 func(s *specimen) { *s.work.Spec.Max = 256 },
		"count: Invalid value: 256":               func(s *specimen) { *s.heads.Spec.Count = 256 },
		"it has 15 control nodes":                 func(s *specimen) { *s.heads.Spec.Count = 15 },
		"it can have 237 compute nodes":           func(s *specimen) { *s.work.Spec.Max = 237 },
		"its control pools have no nodes":         func(s *specimen) { *s.heads.Spec.Count = 0 },
		"heads cannot be spot":                    func(s *specimen) { s.heads.Spec.Spot = true },
		"work cannot be autoscaled":               func(s *specimen) { s.dev.Spec.Control = []string{"heads", "work"} },
		"cpu: Invalid":                            func(s *specimen) { s.work.Spec.CPU = resource.MustParse("-1") },
		"memory: Invalid":                         func(s *specimen) { s.work.Spec.Memory = resource.MustParse("512") },
		`labels: Invalid value: "a b"`:            func(s *specimen) { s.work.Spec.Labels = map[string]string{"a": "a b"} },
		"labels[joust.dev/node-pool]: Forbidden":  func(s *specimen) { s.work.Spec.Labels = map[string]string{joustv1.LabelNodePool: "a"} },
		`annotations: Invalid value: "a/b/c"`:     func(s *specimen) { s.work.Spec.Annotations = map[string]string{"a/b/c": ""} },
		"nodeTypeLabel: Invalid":                  func(s *specimen) { s.work.Spec.NodeTypeLabel = "?" },
		"taints[0].key: Invalid":                  func(s *specimen) { s.work.Spec.Taints = []corev1.Taint{{Effect: "NoSchedule"}} },
		"taints[0].value: Invalid":                func(s *specimen) { s.work.Spec.Taints = []corev1.Taint{{Key: "a", Value: "?"}} },
		"taints[0].effect: Required":              func(s *specimen) { s.work.Spec.Taints = []corev1.Taint{{Key: "a"}} },
		"taints[0].effect: Unsupported":           func(s *specimen) { s.work.Spec.Taints = []corev1.Taint{{Key: "a", Effect: "No"}} },
		"taints[1]: Duplicate":                    func(s *specimen) { s.work.Spec.Taints = []corev1.Taint{{Key: "a"}, {Key: "a"}} },
		"region: Invalid":                         func(s *specimen) { s.work.Spec.Region = "?" },
		"work: zone: Invalid":                     func(s *specimen) { s.work.Spec.Zone = "?" },
		"nodeImage: Invalid":                      func(s *specimen) { s.work.Spec.NodeImage = "--rm" },
		"heads: scaleDownAfter: Forbidden":        func(s *specimen) { s.heads.Spec.ScaleDownAfter = &metav1.Duration{} },
		"work: scaleDownAfter: Forbidden":         func(s *specimen) { s.work.Spec.ScaleDownAfter = &metav1.Duration{Duration: -time.Second} },
		"heads: scaleDownUtilization: Forbidden":  func(s *specimen) { s.heads.Spec.ScaleDownUtilization = new(0.5) },
		"scaleDownUtilization: Invalid value: 50": func(s *specimen) { s.work.Spec.ScaleDownUtilization = new(50.0) },
		"NaN: must be from 0 to 1":                func(s *specimen) { s.work.Spec.ScaleDownUtilization = new(math.NaN()) },

		"protocol: Unsupported":                    func(s *specimen) { s.web.Spec.Protocol = "sctp" },
		"port: Invalid value: 65536":               func(s *specimen) { s.web.Spec.Port = 65536 },
		"targetPort: Invalid value: -1":            func(s *specimen) { s.web.Spec.TargetPort = -1 },
		"targetPools: Required":                    func(s *specimen) { s.web.Spec.TargetPools = nil },
		"targetPools[1]: Duplicate":                func(s *specimen) { s.web.Spec.TargetPools = []string{"work", "work"} },
		`"other", which is no pool of the cluster`: func(s *specimen) { s.web.Spec.TargetPools = []string{"other"} },
		"only tcp has a PROXY header":              func(s *specimen) { s.web.Spec.Protocol, s.web.Spec.ProxyProtocol = "udp", true },
		"API server's, which speaks tcp":           func(s *specimen) { s.api.Spec.Protocol = "udp" },
		"can target only control pools":            func(s *specimen) { s.api.Spec.TargetPools = []string{"work"} },
		"already fronts the API server of dev":     func(s *specimen) { s.web.Spec.TargetPort = 6443 },
		"can have no alternative names":            func(s *specimen) { s.front.Spec.AlternativeNames = []string{"k8s"} },
		"tcp port 7443, which the role api":        func(s *specimen) { s.web.Spec.Port = 7443 },
		`no cluster named "prod"`:                  func(s *specimen) { s.edge.Spec.Cluster = "prod" },
		"cluster: Required":                        func(s *specimen) { s.edge.Spec.Cluster = "" },
		`no role named "ftp"`:                      func(s *specimen) { s.edge.Spec.Roles = []string{"ftp"} },
		"roles[1]: Duplicate":                      func(s *specimen) { s.edge.Spec.Roles = []string{"web", "web"} },
		"www.dev.localhost is already used":        func(s *specimen) { s.front.Spec.Hostname = "www" },
		"edge.dev.localhost is already used":       func(s *specimen) { s.edge.Spec.AlternativeNames = []string{"edge"} },
		"hostname: Invalid":                        func(s *specimen) { s.edge.Spec.Hostname = "a b" },
		"edge: zone: Invalid":                      func(s *specimen) { s.edge.Spec.Zone = "a b" },
		"alternativeNames[0]: Invalid":             func(s *specimen) { s.edge.Spec.AlternativeNames = []string{""} },
	} {
		s := newSpecimen()
		spoil(s)
		if got := fmt.Sprint(Check(s.Objects)); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}

func TestCheckAccepts(t *testing.T) {
	for what, change := range map[string]func(*specimen){
		"the largest cluster":        func(*specimen) {},
		"pools shared by clusters":   func(s *specimen) { s.addCluster("two").Spec.Default = false },
		"a pool in both lists":       func(s *specimen) { s.dev.Spec.Compute, *s.work.Spec.Max = []string{"work", "heads"}, 3 },
		"one port for tcp and udp":   func(s *specimen) { s.web.Spec.Port, s.web.Spec.Protocol = 7443, "udp" },
		"two free ports":             func(s *specimen) { s.web.Spec.Port, s.api.Spec.Port = 0, 0 },
		"a port that may move":       func(s *specimen) { s.web.Spec.Port, s.web.Spec.MovablePort = 7443, true },
		"one host name in two zones": func(s *specimen) { s.front.Spec.Hostname, s.front.Spec.Zone = "www", "other" },
		"an import that may outgrow": func(s *specimen) {
			s.dev.Annotations, *s.work.Spec.Max = map[string]string{joustv1.AnnotationLoadedFrom: "a.yaml:1"}, 255
		},
		"a refused cluster of any size": func(s *specimen) {
			s.dev.Spec.Notices, *s.heads.Spec.Count = []joustv1.ClusterNotice{{Type: joustv1.NoticeRefusal}}, 200
		},
	} {
		s := newSpecimen()
		change(s)
		if problems := append(Check(s.Objects), Check(s.Of("dev"))...); len(problems) > 0 {
			t.Errorf("%s: %v", what, problems)
		}
	}
}

func TestOfLeavesOutOtherClusters(t *testing.T) {
	s := newSpecimen()
	s.addCluster("two").Spec.Compute = nil
	s.front.Spec.Cluster = "two"
	own := s.Of("two")
	if len(own.Clusters) != 1 || len(own.Pools) != 1 || len(own.Balancers) != 1 || len(own.Roles) != 1 || own.Pools[0] != s.heads || own.Roles[0] != s.api {
		t.Errorf("got %+v", own)
	}
}
