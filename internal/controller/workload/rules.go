package workload

import (
	"context"
	"net"
	"net/netip"
	"regexp"

	"k8s.io/utils/ptr"

	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// proxyConfig turns a valid workload into the proxy's rules.
func proxyConfig(w *joustv1.Workload, log *logs.Span) proxy.Config {
	spec, options := &w.Spec, model.OptionsOf(&w.Spec)
	config := proxy.Config{
		Firewall: firewall(spec), Timeout: options.Timeout, MaxConcurrency: options.MaxConcurrency,
		ReplicaByHost: spec.LoadBalancer.ReplicaDirect,
		Retry:         proxy.Retry{Attempts: int(ptr.Deref(spec.RequestRetryPolicy.Attempts, 2))},
	}
	for _, name := range spec.RequestRetryPolicy.RetryOn {
		config.Retry.On |= proxy.ParseCondition(name)
	}
	if len(spec.RequestRetryPolicy.RetryOn) == 0 {
		config.Retry.On = proxy.DefaultConditions
	}
	switch {
	case options.Suspend:
		config.Closed = "the workload is suspended"
	case spec.Type == joustv1.WorkloadCron:
		config.Closed = "a cron workload takes no traffic"
	case options.Max == 0:
		config.Closed = "the workload's maxScale is 0"
	}
	if options.Debug {
		config.Debugf = log.Infof
	}
	return config
}

func firewall(spec *joustv1.WorkloadSpec) proxy.Firewall {
	external := spec.FirewallConfig.External
	f := proxy.Firewall{
		Allow: prefixes(external.InboundAllowCIDR...), Block: prefixes(external.InboundBlockedCIDR...),
		AdmitCaller: func(caller proxy.Caller) bool { return model.Admits(spec, caller.Group, caller.Name) },
	}
	for _, filter := range external.HTTP.InboundHeaderFilter {
		f.Filters = append(f.Filters, proxy.HeaderFilter{Key: filter.Key, Allowed: patterns(filter.AllowedValues), Blocked: patterns(filter.BlockedValues)})
	}
	if geo := spec.LoadBalancer.GeoLocation; geo.Enabled {
		f.Geo = &proxy.Geo{Headers: geo.Headers.List(), Default: joustv1.GeoFacts{ASN: "64512", City: "Localhost", Country: "ZZ", Region: "ZZ"}.List()}
		for _, entry := range geo.Table {
			f.Geo.Table = append(f.Geo.Table, proxy.GeoRange{Prefix: prefixes(entry.CIDR)[0], Facts: entry.List()})
		}
	}
	return f
}

func openFirewall() proxy.Firewall {
	return proxy.Firewall{Allow: prefixes("0.0.0.0/0"), AdmitCaller: func(proxy.Caller) bool { return true }}
}

func prefixes(ranges ...string) (parsed []netip.Prefix) {
	for _, text := range ranges {
		prefix, _ := joustv1.ParseCIDR(text)
		parsed = append(parsed, prefix)
	}
	return parsed
}

func patterns(sources []string) (compiled []*regexp.Regexp) {
	for _, source := range sources {
		compiled = append(compiled, regexp.MustCompile(source))
	}
	return compiled
}

func protocolOf(port joustv1.WorkloadPort) proxy.Protocol {
	switch port.Protocol {
	case joustv1.ProtocolHTTP2, joustv1.ProtocolGRPC:
		return proxy.HTTP2
	case joustv1.ProtocolTCP:
		return proxy.TCP
	}
	return proxy.HTTP
}

// serveLink serves a connection that a workload made to an internal name.
func (c *Controller) serveLink(ctx context.Context, conn net.Conn, caller proxy.Caller, link model.Link) {
	defer func() { _ = conn.Close() }()
	if link.IsGateway() && c.Gateway != nil {
		c.Gateway(ctx, conn)
		return
	}
	target := store.Get[joustv1.Workload](c.env.Store, link.Workload)
	if target == nil {
		return
	}
	for _, port := range target.Spec.Ports() {
		if service := c.Service(link.Workload); port.Number == link.Port && service != nil {
			route := proxy.Route{Protocol: protocolOf(port), Port: int(link.Port), Replica: link.Replica, Caller: caller}
			service.ServeConn(ctx, conn, route)
		}
	}
}
