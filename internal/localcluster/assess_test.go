package localcluster

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func described(edit func(*joustv1.LocalClusterSpec, *joustv1.NodePoolSpec)) clusterplan.Objects {
	cluster := &joustv1.LocalCluster{ObjectMeta: metav1.ObjectMeta{Name: "dev"}, Spec: joustv1.LocalClusterSpec{Driver: joustv1.DriverNamespace, Compute: []string{"work"}}}
	pool := &joustv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "work"}, Spec: joustv1.NodePoolSpec{Count: new(int32(2))}}
	edit(&cluster.Spec, &pool.Spec)
	cluster.Default()
	pool.Default()
	return clusterplan.Objects{Clusters: []*joustv1.LocalCluster{cluster}, Pools: []*joustv1.NodePool{pool}}
}

func TestWhatHasNoMeaningHereIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	p := stored(t, formatOne(t))
	for reason, c := range map[string]struct {
		edit    func(*joustv1.LocalClusterSpec, *joustv1.NodePoolSpec)
		planned bool
	}{
		"NeverPreempted": {func(_ *joustv1.LocalClusterSpec, p *joustv1.NodePoolSpec) { p.Spot = true }, true},
		"ImageIgnored":   {func(_ *joustv1.LocalClusterSpec, p *joustv1.NodePoolSpec) { p.NodeImage = "nodes" }, true},
		"SizeClamped":    {func(_ *joustv1.LocalClusterSpec, p *joustv1.NodePoolSpec) { p.CPU = resource.MustParse("100000") }, true},
		"ProxyIgnored":   {func(c *joustv1.LocalClusterSpec, _ *joustv1.NodePoolSpec) { c.Proxy = &joustv1.NodeProxy{Mode: "on"} }, true},
		"NeedsRecreate":  {func(c *joustv1.LocalClusterSpec, _ *joustv1.NodePoolSpec) { c.Network = "10.5.0.0/24" }, false},
		"Invalid":        {func(c *joustv1.LocalClusterSpec, _ *joustv1.NodePoolSpec) { c.Compute = []string{"typo"} }, false},
	} {
		forecast, err := Preview(t.Context(), p.stateDir, described(c.edit), "dev")
		named := slices.ContainsFunc(forecast.Notices, func(n joustv1.ClusterNotice) bool { return n.Reason == reason })
		if err != nil || !named || (len(forecast.Tasks) > 0) != c.planned {
			t.Errorf("for %s the forecast is %+v, %v", reason, forecast, err)
		}
	}
}

func TestProxyVariables(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy"} {
		t.Setenv(name, "")
	}
	t.Setenv("https_proxy", "http://inherited")
	t.Setenv("no_proxy", "corp.example")
	for want, proxy := range map[string]*joustv1.NodeProxy{
		"HTTP_PROXY= HTTPS_PROXY=http://inherited NO_PROXY=corp.example,localhost,":   nil,
		"HTTP_PROXY=http://given HTTPS_PROXY=http://given NO_PROXY=a,b,localhost,127": {Mode: "on", Endpoint: "http://given", NoProxy: "a, b"},
	} {
		if got := strings.Join(new(assessment).proxyVariables(proxy, "10.99.0.0/24"), " "); !strings.HasPrefix(got, want) || !strings.Contains(got, "10.99.0.0/24") {
			t.Errorf("%+v gives %s", proxy, got)
		}
	}
	if got := new(assessment).proxyVariables(&joustv1.NodeProxy{Mode: "off"}, ""); got != nil {
		t.Errorf("off gives %q", got)
	}
}
