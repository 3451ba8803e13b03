package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// LoadBalancerRole is a port, and the nodes behind it.
type LoadBalancerRole struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LoadBalancerRoleSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (o *LoadBalancerRole) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// APIServerPort is the target port that makes a role the API role.
const APIServerPort = 6443

// The protocols of a role.
const (
	RoleTCP = "tcp"
	RoleUDP = "udp"
)

// LoadBalancerRoleSpec describes a role.
type LoadBalancerRoleSpec struct {
	// Protocol is tcp or udp.
	Protocol string `json:"protocol,omitempty"`
	// Port is opened on 127.0.0.1 and ::1. 0 picks a free one.
	Port int32 `json:"port"`
	// MovablePort picks a free port, with a warning, if Port cannot be had.
	MovablePort bool `json:"movablePort,omitempty"`
	// TargetPort is the nodes'. With 6443 the role fronts the API server, and the kubeconfig uses it.
	TargetPort int32 `json:"targetPort"`
	// TargetPools name the NodePools whose Ready nodes get the connections.
	TargetPools []string `json:"targetPools"`
	// ProxyProtocol starts each TCP connection with a PROXY version 1 header.
	ProxyProtocol bool `json:"proxyProtocol,omitempty"`
	// StickySessions keeps each client address on one node.
	StickySessions bool `json:"stickySessions,omitempty"`
}

// IsAPI reports whether the role fronts the API server.
func (s *LoadBalancerRoleSpec) IsAPI() bool { return s.TargetPort == APIServerPort }

// Default implements apis.Defaulter.
func (o *LoadBalancerRole) Default() { o.Spec.Protocol = cmp.Or(o.Spec.Protocol, RoleTCP) }

// ClusterLoadBalancer, the kind LoadBalancer, serves roles for one LocalCluster while the daemon runs.
type ClusterLoadBalancer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LoadBalancerSpec   `json:"spec"`
	Status LoadBalancerStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *ClusterLoadBalancer) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// LoadBalancerSpec describes a load balancer. Its name is HOSTNAME.ZONE.localhost.
type LoadBalancerSpec struct {
	// Cluster names a LocalCluster.
	Cluster string `json:"cluster"`
	// Roles name LoadBalancerRoles.
	Roles []string `json:"roles"`
	// Hostname is the load balancer's own name unless given.
	Hostname string `json:"hostname,omitempty"`
	// Zone is the cluster's name unless given.
	Zone string `json:"zone,omitempty"`
	// AlternativeNames are more host names in the zone.
	AlternativeNames []string `json:"alternativeNames,omitempty"`
}

// Hosts returns the load balancer's full names, the main one first.
func (o *ClusterLoadBalancer) Hosts() (hosts []string) {
	for _, name := range append([]string{cmp.Or(o.Spec.Hostname, o.Name)}, o.Spec.AlternativeNames...) {
		hosts = append(hosts, name+"."+cmp.Or(o.Spec.Zone, o.Spec.Cluster)+".localhost")
	}
	return hosts
}

// LoadBalancerStatus is what is being served.
type LoadBalancerStatus struct {
	// Hosts are its names, the main one first.
	Hosts []string     `json:"hosts,omitempty"`
	Roles []RoleStatus `json:"roles,omitempty"`
}

// RoleStatus is one open port.
type RoleStatus struct {
	Name       string          `json:"name"`
	Protocol   string          `json:"protocol"`
	Port       int32           `json:"port"`
	TargetPort int32           `json:"targetPort"`
	Backends   []BackendStatus `json:"backends,omitempty"`
}

// BackendStatus is one node behind a role.
type BackendStatus struct {
	Node string `json:"node"`
	// Healthy means that it passes the role's health check.
	Healthy bool `json:"healthy"`
	// Connections counts those it has been given, UDP flows included.
	Connections int64 `json:"connections"`
}
