package v1alpha1

// LoadBalancer adds listeners and headers to a workload's endpoint.
type LoadBalancer struct {
	// Direct opens raw TCP and UDP ports on this machine.
	Direct DirectLoadBalancer `json:"direct,omitzero"`
	// GeoLocation has the proxy say in headers where a client is.
	GeoLocation GeoLocation `json:"geoLocation,omitzero"`
	// ReplicaDirect gives each stateful replica an address of its own.
	ReplicaDirect bool `json:"replicaDirect,omitempty"`
}

// DirectLoadBalancer opens raw ports on this machine.
type DirectLoadBalancer struct {
	// Enabled opens the ports.
	Enabled bool `json:"enabled,omitempty"`
	// Ports has one entry for each listener.
	Ports []DirectPort `json:"ports,omitempty"`
	// IPSet only raises a warning.
	IPSet string `json:"ipSet,omitempty"`
}

// DirectPort is one raw listener.
type DirectPort struct {
	// ExternalPort is the port on this machine.
	ExternalPort int32 `json:"externalPort"`
	// Protocol is TCP or UDP.
	Protocol string `json:"protocol"`
	// ContainerPort is the workload's first by default.
	ContainerPort int32 `json:"containerPort,omitempty"`
	// Scheme only shapes the link.
	Scheme string `json:"scheme,omitempty"`
}

// GeoLocation has the proxy say where a client is.
type GeoLocation struct {
	// Enabled sets the headers, in place of any that the client sent.
	Enabled bool `json:"enabled,omitempty"`
	// Headers names the header for each fact.
	Headers GeoFacts `json:"headers,omitzero"`
	// Table stands in for a database of addresses. The longest prefix wins.
	Table []GeoEntry `json:"table,omitempty"`
}

// GeoFacts has one string for each fact known of an address.
type GeoFacts struct {
	// ASN is for the number of the autonomous system.
	ASN string `json:"asn,omitempty"`
	// City is for the city.
	City string `json:"city,omitempty"`
	// Country is for the country.
	Country string `json:"country,omitempty"`
	// Region is for the region.
	Region string `json:"region,omitempty"`
}

// GeoEntry places a range of addresses.
type GeoEntry struct {
	// CIDR is the range.
	CIDR     string `json:"cidr"`
	GeoFacts `json:",inline"`
}

// FirewallConfig says who may call a workload. The zero value admits no one.
type FirewallConfig struct {
	// External governs clients that are not workloads.
	External ExternalFirewall `json:"external,omitzero"`
	// Internal governs calls from other workloads.
	Internal InternalFirewall `json:"internal,omitzero"`
}

// ExternalFirewall governs clients that are not workloads.
type ExternalFirewall struct {
	// InboundAllowCIDR lists the ranges that may connect. 0.0.0.0/0 admits IPv6 too.
	InboundAllowCIDR []string `json:"inboundAllowCIDR,omitempty"`
	// InboundBlockedCIDR lists ranges that are refused even if allowed.
	InboundBlockedCIDR []string `json:"inboundBlockedCIDR,omitempty"`
	// HTTP holds the rules that read requests.
	HTTP HTTPFirewall `json:"http,omitzero"`
	// OutboundAllowCIDR is not enforced.
	OutboundAllowCIDR []string `json:"outboundAllowCIDR,omitempty"`
	// OutboundBlockedCIDR is not enforced.
	OutboundBlockedCIDR []string `json:"outboundBlockedCIDR,omitempty"`
	// OutboundAllowHostname is not enforced.
	OutboundAllowHostname []string `json:"outboundAllowHostname,omitempty"`
	// OutboundAllowPort is not enforced.
	OutboundAllowPort []WorkloadPort `json:"outboundAllowPort,omitempty"`
}

// HTTPFirewall holds the rules that read requests.
type HTTPFirewall struct {
	// InboundHeaderFilter refuses on any blocked match. If any entry has allowed values, one must match.
	InboundHeaderFilter []HeaderFilter `json:"inboundHeaderFilter,omitempty"`
}

// HeaderFilter has one list of RE2 patterns for the values of a header.
type HeaderFilter struct {
	// Key names the header.
	Key string `json:"key"`
	// AllowedValues are unanchored patterns that admit a request.
	AllowedValues []string `json:"allowedValues,omitempty"`
	// BlockedValues are unanchored patterns that refuse it.
	BlockedValues []string `json:"blockedValues,omitempty"`
}

// Values of InternalFirewall.InboundAllowType.
const (
	AllowNone         = "none"
	AllowSameGVC      = "same-gvc"
	AllowSameOrg      = "same-org"
	AllowWorkloadList = "workload-list"
)

// InternalFirewall governs calls from other workloads.
type InternalFirewall struct {
	// InboundAllowType is none, same-gvc, same-org (every workload) or workload-list.
	InboundAllowType string `json:"inboundAllowType,omitempty"`
	// InboundAllowWorkload lists callers, as //gvc/G/workload/N or //workload/N, under workload-list and same-gvc.
	InboundAllowWorkload []string `json:"inboundAllowWorkload,omitempty"`
}
