package v1alpha1

// LoadBalancer adds listeners and headers to a workload's endpoint.
type LoadBalancer struct {
	Direct      DirectLoadBalancer `json:"direct,omitzero"`
	GeoLocation GeoLocation        `json:"geoLocation,omitzero"`
	// ReplicaDirect gives each stateful replica an address of its own.
	ReplicaDirect bool `json:"replicaDirect,omitempty"`
}

// DirectLoadBalancer opens raw ports on this machine.
type DirectLoadBalancer struct {
	Enabled bool         `json:"enabled,omitempty"`
	Ports   []DirectPort `json:"ports,omitempty"`
	IPSet   string       `json:"ipSet,omitempty"`
}

// DirectPort is one raw listener.
type DirectPort struct {
	ExternalPort int32 `json:"externalPort"`
	// Protocol is TCP or UDP.
	Protocol      string `json:"protocol"`
	ContainerPort int32  `json:"containerPort,omitempty"`
	// Scheme only shapes the link.
	Scheme string `json:"scheme,omitempty"`
}

// GeoLocation has the proxy say where a client is.
type GeoLocation struct {
	Enabled bool `json:"enabled,omitempty"`
	// Headers names the header for each fact.
	Headers GeoFacts `json:"headers,omitzero"`
	// Table stands in for a database of addresses. The longest prefix wins.
	Table []GeoEntry `json:"table,omitempty"`
}

// GeoFacts has one string for each fact known of an address.
type GeoFacts struct {
	ASN     string `json:"asn,omitempty"`
	City    string `json:"city,omitempty"`
	Country string `json:"country,omitempty"`
	Region  string `json:"region,omitempty"`
}

// GeoEntry places a range of addresses.
type GeoEntry struct {
	CIDR     string `json:"cidr"`
	GeoFacts `json:",inline"`
}

// FirewallConfig says who may call a workload. The zero value admits no one.
type FirewallConfig struct {
	External ExternalFirewall `json:"external,omitzero"`
	Internal InternalFirewall `json:"internal,omitzero"`
}

// ExternalFirewall governs clients that are not workloads.
type ExternalFirewall struct {
	InboundAllowCIDR      []string       `json:"inboundAllowCIDR,omitempty"`
	InboundBlockedCIDR    []string       `json:"inboundBlockedCIDR,omitempty"`
	HTTP                  HTTPFirewall   `json:"http,omitzero"`
	OutboundAllowCIDR     []string       `json:"outboundAllowCIDR,omitempty"`
	OutboundBlockedCIDR   []string       `json:"outboundBlockedCIDR,omitempty"`
	OutboundAllowHostname []string       `json:"outboundAllowHostname,omitempty"`
	OutboundAllowPort     []WorkloadPort `json:"outboundAllowPort,omitempty"`
}

// HTTPFirewall holds the rules that read requests.
type HTTPFirewall struct {
	InboundHeaderFilter []HeaderFilter `json:"inboundHeaderFilter,omitempty"`
}

// HeaderFilter has one list of RE2 patterns for the values of a header.
type HeaderFilter struct {
	Key           string   `json:"key"`
	AllowedValues []string `json:"allowedValues,omitempty"`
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
	InboundAllowType     string   `json:"inboundAllowType,omitempty"`
	InboundAllowWorkload []string `json:"inboundAllowWorkload,omitempty"`
}
