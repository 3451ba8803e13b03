package v1alpha1

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxReplicas keeps a slip of the finger from starting processes without end.
const maxReplicas = 1000

// checker collects the errors of one Workload.
type checker struct{ errs field.ErrorList }

func (c *checker) add(err *field.Error) { c.errs = append(c.errs, err) }

func (c *checker) require(ok bool, at *field.Path, detail string) {
	if !ok {
		c.add(field.Required(at, detail))
	}
}

func (c *checker) forbid(bad bool, at *field.Path, detail string) {
	if bad {
		c.add(field.Forbidden(at, detail))
	}
}

func (c *checker) parsed(at *field.Path, value string, err error) {
	if err != nil {
		c.add(field.Invalid(at, value, err.Error()))
	}
}

func (c *checker) label(at *field.Path, value string) {
	if len(validation.IsDNS1123Label(value)) > 0 {
		c.add(field.Invalid(at, value, "must be 1 to 63 lower-case letters, digits or '-', with no '-' at either end"))
	}
}

func (c *checker) headerName(at *field.Path, name string) {
	if !httpguts.ValidHeaderFieldName(name) {
		c.add(field.Invalid(at, name, "must be the name of an HTTP header"))
	}
}

func (c *checker) headerValue(at *field.Path, value string) {
	if !httpguts.ValidHeaderFieldValue(value) {
		c.add(field.Invalid(at, value, "must have no line break or control character"))
	}
}

func (c *checker) patterns(at *field.Path, patterns []string) {
	for i, pattern := range patterns {
		_, err := regexp.Compile(pattern)
		c.parsed(at.Index(i), pattern, err)
	}
}

func (c *checker) cidrs(at *field.Path, ranges ...string) {
	for _, text := range ranges {
		if _, err := ParseCIDR(text); err != nil {
			c.add(field.Invalid(at, text, "must be an address, or a range such as 10.0.0.0/8"))
		}
	}
}

// oneOf accepts the empty value too.
func oneOf[T ~string](c *checker, at *field.Path, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		c.add(field.NotSupported(at, string(value), allowed))
	}
}

// within accepts nil too.
func within[T int32 | int64](c *checker, at *field.Path, value *T, low, high T) {
	switch {
	case value == nil || low <= *value && *value <= high:
	case high == math.MaxInt32:
		c.add(field.Invalid(at, *value, fmt.Sprintf("must be %d or more", low)))
	default:
		c.add(field.Invalid(at, *value, fmt.Sprintf("must be from %d to %d", low, high)))
	}
}

func unique[T comparable](c *checker, at *field.Path, seen map[T]bool, value T) {
	if seen[value] {
		c.add(field.Duplicate(at, value))
	}
	seen[value] = true
}

// Validate implements apis.Validator.
func (w *Workload) Validate() field.ErrorList {
	c, s, at := &checker{}, &w.Spec, field.NewPath("spec")
	c.label(field.NewPath("metadata", "name"), w.Name)
	c.label(at.Child("gvc"), s.GVC)
	oneOf(c, at.Child("type"), s.Type, WorkloadStandard, WorkloadStateful, WorkloadServerless, WorkloadCron)
	oneOf(c, at.Child("backend"), s.Backend, BackendAuto, BackendProcess, BackendKubernetes)
	within(c, at.Child("endpointPort"), &s.EndpointPort, 0, 65535)
	c.forbid(s.EndpointPort != 0 && (len(s.Ports()) == 0 || s.Type == WorkloadCron), at.Child("endpointPort"),
		"only a workload that has a port, and is not of type cron, has an endpoint")
	within(c, at.Child("securityOptions", "runAsUser"), s.SecurityOptions.RunAsUser, 1, 65534)
	within(c, at.Child("securityOptions", "filesystemGroupId"), s.SecurityOptions.FilesystemGroupID, 1, 65534)
	within(c, at.Child("requestRetryPolicy", "attempts"), s.RequestRetryPolicy.Attempts, 0, math.MaxInt32)
	if s.PodTemplate != nil && json.Unmarshal(s.PodTemplate.Raw, new(map[string]json.RawMessage)) != nil {
		c.add(field.Invalid(at.Child("podTemplate"), field.OmitValueType{}, "must be an object"))
	}
	c.env(at.Child("gvcEnv"), s.GVCEnv)
	for i, set := range s.VolumeSets {
		within(c, at.Child("volumeSets").Index(i).Child("initialCapacity"), &set.InitialCapacity, 0, 65536)
	}
	c.containers(at.Child("containers"), s)
	c.job(at.Child("job"), s)
	c.rollout(at.Child("rolloutOptions"), s.RolloutOptions)
	c.loadBalancer(at.Child("loadBalancer"), s)
	c.firewall(at.Child("firewallConfig"), s.FirewallConfig)
	c.options(at.Child("defaultOptions"), s.DefaultOptions)
	for i, local := range s.LocalOptions {
		localAt := at.Child("localOptions").Index(i)
		c.require(local.Location != "", localAt.Child("location"), "")
		c.options(localAt, local.WorkloadOptions)
		if local.AppliesTo(s.Location) && len(c.errs) == 0 {
			c.options(localAt, s.Effective())
		}
	}
	return c.errs
}

func (c *checker) job(at *field.Path, s *WorkloadSpec) {
	switch {
	case s.Type != WorkloadCron:
		c.forbid(s.Job != nil, at, "only a workload of type cron has a job")
		return
	case s.Job == nil || s.Job.Schedule == "":
		c.add(field.Required(at.Child("schedule"), `a cron workload needs one, such as "*/5 * * * *"`))
		return
	}
	_, err := ParseSchedule(s.Job.Schedule)
	c.parsed(at.Child("schedule"), s.Job.Schedule, err)
	oneOf(c, at.Child("concurrencyPolicy"), s.Job.ConcurrencyPolicy, ConcurrencyForbid, ConcurrencyReplace, ConcurrencyAllow)
	oneOf(c, at.Child("restartPolicy"), s.Job.RestartPolicy, JobRestartNever, JobRestartOnFailure)
	within(c, at.Child("historyLimit"), s.Job.HistoryLimit, 1, 10)
	within(c, at.Child("activeDeadlineSeconds"), s.Job.ActiveDeadlineSeconds, 1, 86400)
}

func (c *checker) rollout(at *field.Path, r RolloutOptions) {
	within(c, at.Child("minReadySeconds"), &r.MinReadySeconds, 0, math.MaxInt32)
	within(c, at.Child("terminationGracePeriodSeconds"), r.TerminationGracePeriodSeconds, 0, math.MaxInt32)
	oneOf(c, at.Child("scalingPolicy"), r.ScalingPolicy, ScalingOrderedReady, ScalingParallel)
	isZero := func(name string, v *intstr.IntOrString, unset bool) bool {
		if v == nil {
			return unset
		}
		n, _, err := ParseReplicaBound(*v)
		c.parsed(at.Child(name), v.String(), err)
		return n == 0 && err == nil
	}
	noSurge, noneUnavailable := isZero("maxSurgeReplicas", r.MaxSurgeReplicas, false), isZero("maxUnavailableReplicas", r.MaxUnavailableReplicas, true)
	c.forbid(noSurge && noneUnavailable, at.Child("maxSurgeReplicas"), "it and maxUnavailableReplicas cannot both be 0, or no rollout could begin")
}

func (c *checker) options(at *field.Path, o WorkloadOptions) {
	within(c, at.Child("timeoutSeconds"), o.TimeoutSeconds, 1, 3600)
	a, at := o.Autoscaling, at.Child("autoscaling")
	oneOf(c, at.Child("metric"), a.Metric, MetricConcurrency, MetricCPU, MetricMemory, MetricRPS, MetricLatency, MetricKeda, MetricDisabled)
	oneOf(c, at.Child("metricPercentile"), a.MetricPercentile, "p50", "p75", "p99")
	c.target(at.Child("target"), a.Metric, a.Target)
	c.forbid(len(a.Multi) > 0 && (a.Metric != "" || a.Target != nil), at.Child("multi"), "give either multi, or metric and target")
	for i, m := range a.Multi {
		c.require(m.Metric != "", at.Child("multi").Index(i).Child("metric"), "")
		oneOf(c, at.Child("multi").Index(i).Child("metric"), m.Metric, MetricCPU, MetricMemory, MetricRPS)
		c.target(at.Child("multi").Index(i).Child("target"), m.Metric, &m.Target)
	}
	within(c, at.Child("minScale"), a.MinScale, 0, maxReplicas)
	within(c, at.Child("maxScale"), a.MaxScale, 0, maxReplicas)
	if a.MinScale != nil && a.MaxScale != nil && *a.MinScale > *a.MaxScale {
		c.add(field.Invalid(at.Child("minScale"), *a.MinScale, fmt.Sprintf("must be at most maxScale, which is %d", *a.MaxScale)))
	}
	within(c, at.Child("scaleToZeroDelay"), a.ScaleToZeroDelay, 0, math.MaxInt32)
	within(c, at.Child("maxConcurrency"), a.MaxConcurrency, 0, 30000)
}

func (c *checker) target(at *field.Path, metric ScaleMetric, target *int32) {
	if metric == MetricCPU || metric == MetricMemory {
		within(c, at, target, 1, 100)
	} else {
		within(c, at, target, 1, 20000)
	}
}

func (c *checker) loadBalancer(at *field.Path, s *WorkloadSpec) {
	lb := s.LoadBalancer
	c.forbid(lb.ReplicaDirect && s.Type != WorkloadStateful, at.Child("replicaDirect"), "only a stateful workload has numbered replicas")
	taken := map[string]bool{}
	for i, port := range lb.Direct.Ports {
		portAt := at.Child("direct", "ports").Index(i)
		within(c, portAt.Child("externalPort"), &port.ExternalPort, 1, 65535)
		within(c, portAt.Child("containerPort"), &port.ContainerPort, 0, 65535)
		c.require(port.Protocol != "", portAt.Child("protocol"), "TCP or UDP")
		oneOf(c, portAt.Child("protocol"), port.Protocol, "TCP", "UDP")
		oneOf(c, portAt.Child("scheme"), port.Scheme, "https", "http", "tcp", "ws", "wss")
		c.require(port.ContainerPort != 0 || len(s.Ports()) > 0, portAt.Child("containerPort"), "no container declares a port")
		unique(c, portAt.Child("externalPort"), taken, fmt.Sprintf("%d/%s", port.ExternalPort, port.Protocol))
	}
	geo, at, names := lb.GeoLocation, at.Child("geoLocation"), map[string]bool{}
	for _, name := range geo.Headers.List() {
		if name != "" {
			c.headerName(at.Child("headers"), name)
			unique(c, at.Child("headers"), names, strings.ToLower(name))
		}
	}
	c.require(!geo.Enabled || len(names) > 0, at.Child("headers"), "name a header for asn, city, country or region")
	for i, entry := range geo.Table {
		c.cidrs(at.Child("table").Index(i).Child("cidr"), entry.CIDR)
		for _, fact := range entry.List() {
			c.headerValue(at.Child("table").Index(i), fact)
		}
	}
}

// List returns the facts in a fixed order.
func (f GeoFacts) List() [4]string { return [4]string{f.ASN, f.City, f.Country, f.Region} }

func (c *checker) firewall(at *field.Path, f FirewallConfig) {
	ext, extAt := f.External, at.Child("external")
	c.cidrs(extAt.Child("inboundAllowCIDR"), ext.InboundAllowCIDR...)
	c.cidrs(extAt.Child("inboundBlockedCIDR"), ext.InboundBlockedCIDR...)
	c.cidrs(extAt.Child("outboundAllowCIDR"), ext.OutboundAllowCIDR...)
	c.cidrs(extAt.Child("outboundBlockedCIDR"), ext.OutboundBlockedCIDR...)
	for i, host := range ext.OutboundAllowHostname {
		if host == "" || strings.Contains(host[1:], "*") {
			c.add(field.Invalid(extAt.Child("outboundAllowHostname").Index(i), host, "must be a host name, with * only at its start"))
		}
	}
	for i, port := range ext.OutboundAllowPort {
		within(c, extAt.Child("outboundAllowPort").Index(i).Child("number"), &port.Number, 1, 65535)
		oneOf(c, extAt.Child("outboundAllowPort").Index(i).Child("protocol"), port.Protocol, ProtocolHTTP, "https", ProtocolTCP)
	}
	for i, filter := range ext.HTTP.InboundHeaderFilter {
		filterAt := extAt.Child("http", "inboundHeaderFilter").Index(i)
		c.headerName(filterAt.Child("key"), filter.Key)
		c.require(cmp.Or(len(filter.AllowedValues), len(filter.BlockedValues)) > 0, filterAt, "give allowedValues or blockedValues")
		c.forbid(len(filter.AllowedValues) > 0 && len(filter.BlockedValues) > 0, filterAt, "give allowedValues and blockedValues in separate entries")
		c.patterns(filterAt.Child("allowedValues"), filter.AllowedValues)
		c.patterns(filterAt.Child("blockedValues"), filter.BlockedValues)
	}
	oneOf(c, at.Child("internal", "inboundAllowType"), f.Internal.InboundAllowType, AllowNone, AllowSameGVC, AllowSameOrg, AllowWorkloadList)
	for i, link := range f.Internal.InboundAllowWorkload {
		if _, _, ok := ParseWorkloadLink(link); !ok {
			c.add(field.Invalid(at.Child("internal", "inboundAllowWorkload").Index(i), link,
				"must be //workload/NAME, //gvc/GVC/workload/NAME or /org/ORG/gvc/GVC/workload/NAME"))
		}
	}
}
