package localcluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/node"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Checksum changes with any spec among a cluster's objects.
func Checksum(objects clusterplan.Objects) string {
	sum := sha256.New()
	add := func(name string, spec any) { _ = json.NewEncoder(sum).Encode([]any{name, spec}) }
	for _, o := range objects.Clusters {
		add(o.Name, o.Spec)
	}
	for _, o := range objects.Pools {
		add(o.Name, o.Spec)
	}
	for _, o := range objects.Balancers {
		add(o.Name, o.Spec)
	}
	for _, o := range objects.Roles {
		add(o.Name, o.Spec)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// assessment is what a description means on this machine.
type assessment struct {
	// desired is nil if no plan can be made. Otherwise a refusal says what the machine lacks.
	desired *clusterplan.Desired
	notices []joustv1.ClusterNotice
}

func (a *assessment) note(kind, reason, format string, args ...any) {
	a.notices = append(a.notices, joustv1.ClusterNotice{Type: kind, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (a *assessment) warn(reason, format string, args ...any) {
	a.note(joustv1.NoticeWarning, reason, format, args...)
}

// refusals is "" if there are none.
func (a *assessment) refusals() string {
	var lines []string
	for _, n := range a.notices {
		if n.Type == joustv1.NoticeRefusal {
			lines = append(lines, n.String())
		}
	}
	return strings.Join(lines, "\n")
}

// assess changes nothing.
func (p place) assess(ctx context.Context, objects clusterplan.Objects, current *clusterplan.State) (a assessment) {
	spec := &objects.Clusters[0].Spec
	a.notices = slices.Clone(spec.Notices)
	for _, problem := range clusterplan.Check(objects) {
		a.note(joustv1.NoticeRefusal, "Invalid", "%s %s: %s", problem.Kind, problem.Name, problem.Message)
	}
	if a.refusals() != "" {
		return a
	}
	d := clusterplan.Resolve(objects, clusterplan.Basis{Driver: spec.Driver, Network: spec.Network})
	if d.Driver == joustv1.DriverAuto {
		if d.Driver = current.Driver; d.Driver == "" {
			d.Driver = node.AutoDriver(ctx, os.Environ(), slices.ContainsFunc(d.Pools, func(p clusterplan.Pool) bool { return p.Size.Image != "" }))
		}
	}
	d.Proxy = a.proxyVariables(spec.Proxy, d.Network)
	machine := p.machineCluster(d.Basis, d.Pools[0].Size.Image)
	installed := a.checkMachine(ctx, machine, &d, spec.Version)
	if v, err := version.ParseGeneric(cmp.Or(spec.Version, installed, current.Version)); err == nil {
		d.Version = fmt.Sprintf("%d.%d", v.Major(), v.Minor())
	}
	a.warnOfSettings(ctx, machine, &d, objects)
	if refusal := clusterplan.Refusal(current, d.Basis, d.Name); refusal != nil {
		a.notices = append(a.notices, *refusal)
		return a
	}
	a.desired = &d
	return a
}

// checkMachine returns the version that nodes would run.
func (a *assessment) checkMachine(ctx context.Context, machine node.Cluster, d *clusterplan.Desired, wanted string) (installed string) {
	checked := map[string]bool{}
	for _, pool := range d.Pools {
		if machine.Driver == joustv1.DriverDocker {
			machine.Image = cmp.Or(pool.Size.Image, d.Pools[0].Size.Image)
		} else {
			machine.Image = ""
		}
		if checked[machine.Image] {
			continue
		}
		checked[machine.Image] = true
		found, err := node.Check(ctx, machine, cmp.Or(wanted, installed))
		if refusal, ok := errors.AsType[*node.Refusal](err); ok {
			a.note(joustv1.NoticeRefusal, refusal.Code, "%s", refusal.Message)
		} else if err != nil {
			a.note(joustv1.NoticeRefusal, "MachineUnknown", "%v", err)
		}
		installed = cmp.Or(installed, found)
	}
	return installed
}

func (a *assessment) warnOfSettings(ctx context.Context, machine node.Cluster, d *clusterplan.Desired, objects clusterplan.Objects) {
	spec := &objects.Clusters[0].Spec
	a.warn("LimitsNotEnforced", "the nodes have no cgroups of their own, so pods are placed by their requests and may use more than their limits")
	if d.Driver == joustv1.DriverDocker && d.Network != joustv1.DefaultNodeNetwork {
		a.warn("NetworkIgnored", "with the docker driver the engine chooses the nodes' network, not %s", d.Network)
	}
	milliCPU, memory := node.Capacity(ctx, machine)
	for _, pool := range objects.Pools {
		if pool.Spec.Spot {
			a.warn("NeverPreempted", "the nodes of the pool %s have the spot label and taint, and are never taken away", pool.Name)
		}
		if pool.Spec.NodeImage != "" && d.Driver != joustv1.DriverDocker {
			a.warn("ImageIgnored", "the pool %s names a node image, which only the docker driver runs", pool.Name)
		}
		if milliCPU > 0 && (pool.Spec.CPU.MilliValue() > milliCPU || pool.Spec.Memory.Value() > memory) {
			a.warn("SizeClamped", "the pool %s asks for %s CPU and %s a node, which is cut to this machine's %s and %dMi", pool.Name,
				&pool.Spec.CPU, &pool.Spec.Memory, resource.NewMilliQuantity(milliCPU, resource.DecimalSI), memory>>20)
		}
		if pool.Spec.Autoscaled() && spec.Autoscaler == joustv1.AutoscalerOff {
			a.warn("NotAutoscaled", "the autoscaler is off, so the pool %s keeps its size", pool.Name)
		}
		if spec.Autoscaler == joustv1.AutoscalerExternal && (pool.Spec.ScaleDownAfter != nil || pool.Spec.ScaleDownUtilization != nil) {
			a.warn("NoStartupTime", "the pool %s has scale-down options of its own, so cluster-autoscaler 1.35 and later gives its nodes no time to start, "+
				"and adds too many: use its flags --scale-down-unneeded-time and --scale-down-utilization-threshold instead", pool.Name)
		}
	}
	for _, role := range objects.Roles {
		if role.Spec.IsAPI() && !role.Spec.MovablePort && (role.Spec.ProxyProtocol || role.Spec.StickySessions) {
			a.warn("SettingsIgnored", "the role %s fronts the API server, so it has neither the PROXY protocol nor sticky sessions", role.Name)
		}
	}
}

// proxyVariables returns the environment of the nodes' container runtime.
func (a *assessment) proxyVariables(proxy *joustv1.NodeProxy, network string) []string {
	inherited := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }
	if proxy == nil {
		proxy = &joustv1.NodeProxy{Mode: joustv1.ProxyDefault}
	}
	plain, secure, exempt := proxy.Endpoint, proxy.Endpoint, proxy.NoProxy
	switch {
	case proxy.Mode == joustv1.ProxyOn && proxy.Endpoint == "":
		a.warn("ProxyIgnored", "the proxy is on and has no endpoint, so nodes pull images directly")
	case proxy.Mode != joustv1.ProxyOn && proxy.Endpoint != "":
		a.warn("ProxyIgnored", "the proxy's endpoint counts only in the mode on, and the mode is %s", proxy.Mode)
	}
	if proxy.Mode == joustv1.ProxyDefault {
		plain, secure, exempt = inherited("HTTP_PROXY"), inherited("HTTPS_PROXY"), exempt+","+inherited("NO_PROXY")
	}
	if proxy.Mode == joustv1.ProxyOff || plain == "" && secure == "" {
		return nil
	}
	hosts := append(strings.FieldsFunc(exempt, func(r rune) bool { return r == ',' || r == ' ' }),
		"localhost", "127.0.0.0/8", "::1", network, node.PodNetwork, node.ServiceNetwork, ".svc", ".cluster.local")
	return []string{"HTTP_PROXY=" + plain, "HTTPS_PROXY=" + secure, "NO_PROXY=" + strings.Join(hosts, ",")}
}
