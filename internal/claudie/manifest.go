// Package claudie reads Claudie's InputManifest files as local clusters.
//
// It calls no cloud and reads no secret. Its types have no field that could hold a
// credential, and what it says of a field that it does not know is the name alone.
package claudie

import corev1 "k8s.io/api/core/v1"

type manifestSpec struct {
	Providers []provider `json:"providers"`
	NodePools struct {
		Dynamic []dynamicPool `json:"dynamic"`
		Static  []staticPool  `json:"static"`
	} `json:"nodePools"`
	Kubernetes struct {
		Clusters []cluster `json:"clusters"`
	} `json:"kubernetes"`
	LoadBalancers struct {
		Roles    []role     `json:"roles"`
		Clusters []balancer `json:"clusters"`
	} `json:"loadBalancers"`
}

// given records that a field is there, and nothing of its value.
type given bool

func (g *given) UnmarshalJSON(text []byte) error {
	*g = string(text) != "null"
	return nil
}

type provider struct {
	Name         string `json:"name"`
	ProviderType string `json:"providerType"`
	SecretRef    given  `json:"secretRef"`
	TemplatesRef given  `json:"templatesRef"`
	// Templates is the older form of TemplatesRef.
	Templates given `json:"templates"`
}

type nodeMetadata struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Taints      []corev1.Taint    `json:"taints"`
}

type dynamicPool struct {
	nodeMetadata
	ProviderSpec struct {
		Name                string `json:"name"`
		Region              string `json:"region"`
		Zone                string `json:"zone"`
		ExternalNetworkName given  `json:"externalNetworkName"`
	} `json:"providerSpec"`
	Count      *int32 `json:"count"`
	Autoscaler *struct {
		Min int32  `json:"min"`
		Max *int32 `json:"max"`
	} `json:"autoscaler"`
	ServerType      string      `json:"serverType"`
	Image           string      `json:"image"`
	StorageDiskSize int32       `json:"storageDiskSize"`
	MachineSpec     machineSpec `json:"machineSpec"`
	Spot            bool        `json:"spot"`
}

type machineSpec struct {
	CPUCount int32 `json:"cpuCount"`
	Memory   int32 `json:"memory"`
	// GPU is the older form of GPUCount.
	GPU      int32  `json:"nvidiaGpu"`
	GPUCount int32  `json:"nvidiaGpuCount"`
	GPUType  string `json:"nvidiaGpuType"`
}

type staticPool struct {
	nodeMetadata
	Nodes []struct {
		Endpoint  string `json:"endpoint"`
		SecretRef given  `json:"secretRef"`
		Username  given  `json:"username"`
	} `json:"nodes"`
	SSHPort given `json:"sshPort"`
}

type cluster struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Network string `json:"network"`
	Pools   struct {
		Control []string `json:"control"`
		Compute []string `json:"compute"`
	} `json:"pools"`
	InstallationProxy *struct {
		Mode     string `json:"mode"`
		Endpoint string `json:"endpoint"`
		NoProxy  string `json:"noProxy"`
	} `json:"installationProxy"`
}

type role struct {
	Name        string   `json:"name"`
	Protocol    string   `json:"protocol"`
	Port        int32    `json:"port"`
	TargetPort  int32    `json:"targetPort"`
	TargetPools []string `json:"targetPools"`
	Settings    *struct {
		ProxyProtocol  bool `json:"proxyProtocol"`
		StickySessions bool `json:"stickySessions"`
	} `json:"settings"`
}

type balancer struct {
	Name        string   `json:"name"`
	Roles       []string `json:"roles"`
	TargetedK8s string   `json:"targetedK8s"`
	Pools       []string `json:"pools"`
	DNS         struct {
		DNSZone          string   `json:"dnsZone"`
		Provider         string   `json:"provider"`
		Hostname         string   `json:"hostname"`
		AlternativeNames []string `json:"alternativeNames"`
	} `json:"dns"`
}
