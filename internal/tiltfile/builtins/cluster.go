package builtins

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func clusterBuiltins() []*Builtin {
	return []*Builtin{
		lang.Returning("str", "cluster", "Declares a Kubernetes cluster of real nodes on this machine, and a resource of that name. Returns the name.",
			(*evaluation).cluster).Extra(),
		lang.Returning("str", "node_pool", "Declares a template of nodes. Each use by a cluster, as control or compute, gets nodes of its own. Returns the name.",
			(*evaluation).nodePool).Extra(),
		lang.Returning("str", "load_balancer", "Serves roles for a cluster, at HOSTNAME.ZONE.localhost. Returns the name.", (*evaluation).loadBalancer).Extra(),
		lang.Returning("str", "lb_role", "Declares a port of a load balancer, and the nodes behind it. Returns the name.", (*evaluation).balancerRole).Extra(),
		lang.Returning("list[str]", "claudie_manifest", "Declares the clusters, pools and load balancers of Claudie's InputManifests. "+
			"It calls no cloud and reads no secret. Returns the clusters' names.", (*evaluation).claudieManifest).Extra(),
	}
}

func (e *evaluation) declareForCluster(obj apis.Object) starlark.Value {
	if defaulter, ok := obj.(apis.Defaulter); ok {
		defaulter.Default()
	}
	e.plan.Clusters.Objects = append(e.plan.Clusters.Objects, plan.ClusterObject{Object: obj, Place: e.in.Place()})
	return starlark.String(obj.GetName())
}

type clusterArgs struct {
	Name       string       `arg:"name,required" doc:"A DNS label of at most 28 characters, other than 'default' and 'docker'."`
	Control    lang.Strings `arg:"control" doc:"The pools that run the control plane. With none there is one control node."`
	Compute    lang.Strings `arg:"compute" doc:"The pools that run pods. If there are any, the control nodes are tainted."`
	Driver     string       `arg:"driver" default:"'auto'" doc:"'namespace', 'docker' or 'auto'. It is fixed once the cluster exists."`
	Version    string       `arg:"version" doc:"A Kubernetes version, such as '1.34'. By default it is the installed one."`
	Network    string       `arg:"network" default:"'10.99.0.0/24'" doc:"The nodes' IPv4 subnet, a /24 or larger. Clusters may share one. It is fixed once the cluster exists."`
	Proxy      *nodeProxy   `arg:"proxy" doc:"How nodes pull images: 'off', 'default' for the daemon's proxy variables, or a dict of mode ('on'), endpoint and no_proxy."`
	Autoscaler string       `arg:"autoscaler" default:"'builtin'" doc:"Who sizes the pools that have min and max: 'builtin', 'external' or 'off'."`
	Default    bool         `arg:"default" default:"False" doc:"Makes it the target of all that names no cluster, in place of the current context."`
}

func (e *evaluation) cluster(a *clusterArgs) (starlark.Value, error) {
	if a.Default {
		if e.MainPath != "" {
			return nil, errors.New("only the main Tiltfile can choose the default cluster")
		}
		e.plan.Clusters.Default, e.defaultCluster = a.Name, a.Name
	}
	return e.declareForCluster(&joustv1.LocalCluster{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: joustv1.LocalClusterSpec{
		Control: a.Control, Compute: a.Compute, Driver: a.Driver, Version: a.Version, Network: a.Network,
		Proxy: (*joustv1.NodeProxy)(a.Proxy), Autoscaler: a.Autoscaler, Default: a.Default,
	}}), nil
}

// nodeProxy is a mode, or a dict.
type nodeProxy joustv1.NodeProxy

func (p *nodeProxy) Unpack(in *lang.Interp, v starlark.Value) error {
	if mode, ok := v.(starlark.String); ok {
		p.Mode = string(mode)
		return nil
	}
	fields, err := dictOf(in, v, "mode", "endpoint", "no_proxy")
	*p = nodeProxy{Mode: fields["mode"], Endpoint: fields["endpoint"], NoProxy: fields["no_proxy"]}
	if p.Mode == "" && p.Endpoint != "" {
		p.Mode = joustv1.ProxyOn
	}
	return err
}

func (*nodeProxy) TypeName() string { return "str | dict[str, str]" }

// dictOf unpacks a dict of strings that has no key but these.
func dictOf(in *lang.Interp, v starlark.Value, keys ...string) (fields lang.StringMap, _ error) {
	if err := fields.Unpack(in, v); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if err := oneOfWords(key, keys...); err != nil {
			return nil, fmt.Errorf("a key: %w", err)
		}
	}
	return fields, nil
}

type nodePoolArgs struct {
	Name                 string         `arg:"name,required" doc:"A DNS label of at most 14 characters."`
	Count                *int32         `arg:"count" doc:"A fixed number of nodes. Give this, or min and max."`
	Min                  *int32         `arg:"min" doc:"The fewest nodes that an autoscaler leaves."`
	Max                  *int32         `arg:"max" doc:"The most nodes that an autoscaler starts."`
	CPU                  quantity       `arg:"cpu" default:"1" doc:"The cores that pods may request of one node. A change replaces the nodes."`
	Memory               quantity       `arg:"memory" default:"'1Gi'" doc:"The memory that pods may request of one node. A change replaces the nodes."`
	Labels               lang.StringMap `arg:"labels" doc:"Labels of each Node. They change in place, as annotations and taints do."`
	Annotations          lang.StringMap `arg:"annotations" doc:"Annotations of each Node."`
	Taints               []taint        `arg:"taints" doc:"Each is 'KEY=VALUE:EFFECT', 'KEY:EFFECT', or a dict of key, value and effect."`
	Region               string         `arg:"region" doc:"The label topology.kubernetes.io/region."`
	Zone                 string         `arg:"zone" doc:"The label topology.kubernetes.io/zone."`
	Spot                 bool           `arg:"spot" default:"False" doc:"Adds the label and the NoSchedule taint claudie.io/spot=true. No node is ever preempted."`
	NodeImage            string         `arg:"node_image" doc:"The image of the docker driver's nodes. A change replaces the nodes."`
	ScaleDownAfter       *lang.Duration `arg:"scale_down_after" doc:"How long a node must be idle before an autoscaler removes it: '60s' unless given."`
	ScaleDownUtilization *float64       `arg:"scale_down_utilization" doc:"The share of a node's CPU and memory under which its pods' requests make it idle: 0.5 unless given."`
}

func (e *evaluation) nodePool(a *nodePoolArgs) (starlark.Value, error) {
	spec := joustv1.NodePoolSpec{
		Count: a.Count, Min: a.Min, Max: a.Max, CPU: a.CPU.Quantity, Memory: a.Memory.Quantity, Labels: a.Labels, Annotations: a.Annotations,
		Region: a.Region, Zone: a.Zone, Spot: a.Spot, NodeImage: a.NodeImage, ScaleDownUtilization: a.ScaleDownUtilization,
	}
	for _, t := range a.Taints {
		spec.Taints = append(spec.Taints, corev1.Taint(t))
	}
	if a.ScaleDownAfter != nil {
		spec.ScaleDownAfter = &metav1.Duration{Duration: time.Duration(*a.ScaleDownAfter)}
	}
	return e.declareForCluster(&joustv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: spec}), nil
}

// quantity is a positive number, or one of Kubernetes' such as '500m'.
type quantity struct{ resource.Quantity }

func (q *quantity) Unpack(_ *lang.Interp, v starlark.Value) (err error) {
	text, isText := starlark.AsString(v)
	if _, isNumber := starlark.AsFloat(v); isNumber {
		text = v.String()
	} else if !isText {
		return lang.Mismatch(v, "a number or a string")
	}
	// An exponent could ask the parser for a number of any size.
	if !strings.ContainsAny(text, "eE") {
		q.Quantity, err = resource.ParseQuantity(text)
	}
	if err != nil || q.Sign() <= 0 {
		return fmt.Errorf("%s is not an amount above 0, such as 2, '500m' or '1Gi'", v)
	}
	return nil
}

func (*quantity) TypeName() string { return "int | float | str" }

type taint corev1.Taint

func (t *taint) Unpack(in *lang.Interp, v starlark.Value) error {
	if text, ok := v.(starlark.String); ok {
		pair, effect, _ := strings.Cut(string(text), ":")
		t.Key, t.Value, _ = strings.Cut(pair, "=")
		t.Effect = corev1.TaintEffect(effect)
		return nil
	}
	fields, err := dictOf(in, v, "key", "value", "effect")
	*t = taint{Key: fields["key"], Value: fields["value"], Effect: corev1.TaintEffect(fields["effect"])}
	return err
}

func (*taint) TypeName() string { return "str | dict[str, str]" }

type balancerRoleArgs struct {
	Name           string       `arg:"name,required" doc:"A DNS label."`
	Port           int32        `arg:"port,required" doc:"The port on 127.0.0.1 and ::1. 0 picks a free one."`
	TargetPort     int32        `arg:"target_port,required" doc:"The nodes' port, such as a Service's nodePort. With 6443 the role fronts the API server, and the kubeconfig uses it."`
	TargetPools    lang.Strings `arg:"target_pools,required" doc:"The pools whose Ready nodes get the connections."`
	Protocol       string       `arg:"protocol" default:"'tcp'" doc:"'tcp' or 'udp'."`
	ProxyProtocol  bool         `arg:"proxy_protocol" default:"False" doc:"Starts each TCP connection with a PROXY version 1 header."`
	StickySessions bool         `arg:"sticky_sessions" default:"False" doc:"Keeps each client address on one node."`
}

func (e *evaluation) balancerRole(a *balancerRoleArgs) (starlark.Value, error) {
	spec := joustv1.LoadBalancerRoleSpec{
		Protocol: a.Protocol, Port: a.Port, TargetPort: a.TargetPort, TargetPools: a.TargetPools, ProxyProtocol: a.ProxyProtocol, StickySessions: a.StickySessions,
	}
	return e.declareForCluster(&joustv1.LoadBalancerRole{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: spec}), nil
}

type loadBalancerArgs struct {
	Name             string       `arg:"name,required" doc:"A DNS label of at most 28 characters."`
	Cluster          string       `arg:"cluster,required" doc:"The cluster whose nodes it reaches."`
	Roles            lang.Strings `arg:"roles,required" doc:"Its ports, from lb_role."`
	Hostname         string       `arg:"hostname" doc:"By default, its name."`
	Zone             string       `arg:"zone" doc:"By default, the cluster's name."`
	AlternativeNames lang.Strings `arg:"alternative_names" doc:"More host names in the zone."`
}

func (e *evaluation) loadBalancer(a *loadBalancerArgs) (starlark.Value, error) {
	return e.declareForCluster(&joustv1.ClusterLoadBalancer{ObjectMeta: metav1.ObjectMeta{Name: a.Name}, Spec: joustv1.LoadBalancerSpec{
		Cluster: a.Cluster, Roles: a.Roles, Hostname: a.Hostname, Zone: a.Zone, AlternativeNames: a.AlternativeNames,
	}}), nil
}
