package v1alpha1

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate implements apis.Validator.
func (o *LoadBalancerRole) Validate() field.ErrorList {
	c, s, at := &checker{}, &o.Spec, field.NewPath("spec")
	c.label(field.NewPath("metadata", "name"), o.Name)
	oneOf(c, at.Child("protocol"), s.Protocol, RoleTCP, RoleUDP)
	within(c, at.Child("port"), &s.Port, 0, 65535)
	within(c, at.Child("targetPort"), &s.TargetPort, 0, 65535)
	c.require(len(s.TargetPools) > 0, at.Child("targetPools"), "name one or more node pools")
	c.distinct(at.Child("targetPools"), s.TargetPools)
	if s.Protocol == RoleUDP {
		c.forbid(s.IsAPI(), at.Child("protocol"), "target port 6443 is the API server's, which speaks tcp")
		c.forbid(s.ProxyProtocol, at.Child("proxyProtocol"), "only tcp has a PROXY header")
	}
	return c.errs
}

// Validate implements apis.Validator.
func (o *ClusterLoadBalancer) Validate() field.ErrorList {
	c, s, at := &checker{}, &o.Spec, field.NewPath("spec")
	c.shortName(o.Name, maxClusterName)
	c.require(s.Cluster != "", at.Child("cluster"), "name a cluster")
	c.distinct(at.Child("roles"), s.Roles)
	if s.Hostname != "" {
		c.domain(at.Child("hostname"), s.Hostname)
	}
	if s.Zone != "" {
		c.domain(at.Child("zone"), s.Zone)
	}
	for i, name := range s.AlternativeNames {
		c.domain(at.Child("alternativeNames").Index(i), name)
	}
	return c.errs
}

func (c *checker) domain(at *field.Path, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		c.add(field.Invalid(at, name, "must be a DNS name: lower-case letters, digits, '-' and '.'"))
	}
}
