package localcluster

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/logs"
)

func opened(t *testing.T, stateDir string) *Cluster {
	t.Helper()
	store := logs.New()
	c, err := Open(Options{Name: "dev", StateDir: stateDir, Log: store.Span(logs.SpanInfo{ID: "dev"}), Scrub: store.Scrub, Changed: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.closePorts(); c.release() })
	return c
}

func tcpRole(name string, port int) clusterplan.Role {
	return clusterplan.Role{Name: name, Listener: clusterplan.Listener{Protocol: "tcp", Port: port}}
}

func edge(roles ...clusterplan.Role) []clusterplan.Balancer {
	return []clusterplan.Balancer{{Name: "edge", Hosts: []string{"edge.dev.localhost"}, Roles: roles}}
}

// serveRoles serves now, on the way to wanted.
func serveRoles(c *Cluster, now, wanted []clusterplan.Balancer) error {
	c.accepted = &clusterplan.Desired{Balancers: wanted}
	return c.syncBalancers(now)
}

func TestAPortPassesBetweenRolesWithoutClosing(t *testing.T) {
	c := opened(t, t.TempDir())
	serve := func(now, wanted []clusterplan.Balancer) {
		t.Helper()
		if err := serveRoles(c, now, wanted); err != nil {
			t.Fatal(err)
		}
	}
	free := edge(tcpRole("a", 0), tcpRole("b", 0))
	serve(free, free)
	a, b := c.ports[roleKey{"edge", "a"}], c.ports[roleKey{"edge", "b"}]

	swapped := edge(tcpRole("a", b.Port()), tcpRole("b", a.Port()))
	serve(swapped, swapped)
	if c.ports[roleKey{"edge", "a"}] != b || c.ports[roleKey{"edge", "b"}] != a {
		t.Fatal("swapping two ports has reopened one")
	}
	renamed := edge(tcpRole("a", b.Port()), tcpRole("c", a.Port()))
	serve(edge(append(swapped[0].Roles, tcpRole("c", a.Port()))...), renamed)
	if c.ports[roleKey{"edge", "c"}] != a || len(c.ports) != 2 {
		t.Errorf("the role that replaces b lacks its port: %v", c.ports)
	}
}

func TestATakenPortIsAnErrorOrMoves(t *testing.T) {
	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	taken, key := other.Addr().(*net.TCPAddr).Port, roleKey{"edge", "http"}
	c := opened(t, t.TempDir())
	if err := serveRoles(c, edge(tcpRole("http", 0)), edge(tcpRole("http", 0))); err != nil {
		t.Fatal(err)
	}
	before, moved := c.ports[key], edge(tcpRole("http", taken))
	if err := serveRoles(c, moved, moved); err == nil || !strings.Contains(err.Error(), "port "+strconv.Itoa(taken)+" for its role http") || c.ports[key] != before {
		t.Fatalf("moving to a taken port gives %v, or has closed the old one", err)
	}
	moved[0].Roles[0].Listener.Movable = true
	if err := serveRoles(c, moved, moved); err != nil {
		t.Fatal(err)
	}
	report := c.Report()
	if conditions := report.Status.Conditions; len(conditions) != 1 || conditions[0].Reason != "PortMoved" || int(report.Balancers["edge"].Roles[0].Port) == taken {
		t.Errorf("a movable port gives %+v", report)
	}
}
