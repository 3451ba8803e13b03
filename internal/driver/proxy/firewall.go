package proxy

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
)

const (
	// ReasonHeader says why the proxy answered in place of a replica.
	ReasonHeader = "X-Joust-Reason"
	// ClientIPHeader lets a client on loopback pose as another address.
	ClientIPHeader = "X-Joust-Client-IP"
)

// The rules that can refuse a client, named as users write them.
const (
	ruleAllow    = "firewallConfig.external.inboundAllowCIDR"
	ruleBlock    = "firewallConfig.external.inboundBlockedCIDR"
	ruleHeader   = "firewallConfig.external.http.inboundHeaderFilter"
	ruleInternal = "firewallConfig.internal.inboundAllowType"
)

// Firewall rehearses production's rules. It is not a security boundary.
type Firewall struct {
	// Block wins over Allow. 0.0.0.0/0 covers IPv6 too.
	Allow, Block []netip.Prefix
	Filters      []HeaderFilter
	Geo          *Geo
	// AdmitCaller is the only rule for routes with a Caller. Nil admits none.
	AdmitCaller func(Caller) bool
}

// Caller is a workload that calls another.
type Caller struct{ Name, Group string }

// HeaderFilter refuses a request on any blocked match. If any filter has
// allowed patterns, a request needs a match in one of them.
type HeaderFilter struct {
	Key              string
	Allowed, Blocked []*regexp.Regexp
}

// Geo sets headers that say where a client is. Its arrays are parallel.
type Geo struct {
	// Headers may have gaps.
	Headers [4]string
	Table   []GeoRange
	// Default fills in what the table does not say.
	Default [4]string
}

// GeoRange places a range of addresses.
type GeoRange struct {
	Prefix netip.Prefix
	Facts  [4]string
}

func covers(p netip.Prefix, addr netip.Addr) bool {
	return p.Bits() == 0 && p.Addr().Is4() || p.Contains(addr)
}

// refuses returns the rule that keeps a client from connecting, if any.
func (f *Firewall) refuses(caller *Caller, addr netip.Addr) string {
	has := func(p netip.Prefix) bool { return covers(p, addr) }
	switch {
	case caller != nil && (f.AdmitCaller == nil || !f.AdmitCaller(*caller)):
		return ruleInternal
	case caller != nil:
		return ""
	case slices.ContainsFunc(f.Block, has):
		return ruleBlock
	case !slices.ContainsFunc(f.Allow, has):
		return ruleAllow
	}
	return ""
}

// readsHeaders reports whether outside requests need screenHeaders.
func (f *Firewall) readsHeaders() bool { return f.Geo != nil || len(f.Filters) > 0 }

// screenHeaders sets the geo headers, then returns the rule that refuses the request, if any.
func (f *Firewall) screenHeaders(r *http.Request, addr netip.Addr) string {
	if f.Geo != nil {
		f.Geo.set(r.Header, addr)
	}
	needsMatch, matched := false, false
	for _, filter := range f.Filters {
		values := r.Header.Values(filter.Key)
		if http.CanonicalHeaderKey(filter.Key) == "Host" {
			values = []string{r.Host}
		}
		matches := func(re *regexp.Regexp) bool { return slices.ContainsFunc(values, re.MatchString) }
		if slices.ContainsFunc(filter.Blocked, matches) {
			return ruleHeader
		}
		needsMatch = needsMatch || len(filter.Allowed) > 0
		matched = matched || slices.ContainsFunc(filter.Allowed, matches)
	}
	if needsMatch && !matched {
		return ruleHeader
	}
	return ""
}

func (g *Geo) set(header http.Header, addr netip.Addr) {
	var facts [4]string
	longest := -1
	for _, r := range g.Table {
		if covers(r.Prefix, addr) && r.Prefix.Bits() > longest {
			facts, longest = r.Facts, r.Prefix.Bits()
		}
	}
	for i, name := range g.Headers {
		if facts[i] == "" {
			facts[i] = g.Default[i]
		}
		if name != "" {
			header.Set(name, facts[i])
		}
	}
}
