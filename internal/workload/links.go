package workload

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	internalDomain = ".cpln.local"
	// GatewayAddress is the internal name of the gateway to models.
	GatewayAddress = "inference.joust" + internalDomain + ":80"
	// gatewayName stands where a link has the name of a workload.
	gatewayName = "joust-inference"
)

var hostPortPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w.-]+:\d+\b`) })

// Link is a port of a workload that a replica calls by its internal name.
type Link struct {
	Workload string
	// Replica is an alias, or empty for any replica.
	Replica string
	Port    int32
}

// IsGateway reports whether the link leads to GatewayAddress.
func (l Link) IsGateway() bool { return l == Link{Workload: gatewayName, Port: 80} }

// ReplicaAlias is the label that picks one stateful replica in a host name.
func ReplicaAlias(index int) string { return "replica-" + strconv.Itoa(index) }

// findLinks adds the addresses in text that name a declared port of a workload.
func findLinks(text, ownGVC string, world World, links map[string]Link) {
	for _, address := range hostPortPattern().FindAllString(text, -1) {
		if address == GatewayAddress {
			links[address] = Link{Workload: gatewayName, Port: 80}
			continue
		}
		host, digits, _ := strings.Cut(address, ":")
		host, internal := strings.CutSuffix(host, internalDomain)
		link, gvc := Link{Workload: host}, ownGVC
		switch labels := strings.Split(host, "."); {
		case !internal && len(labels) == 1:
		case internal && len(labels) == 2:
			link.Workload, gvc = labels[0], labels[1]
		case internal && len(labels) == 3 && strings.HasPrefix(labels[0], "replica-"):
			link.Replica, link.Workload, gvc = labels[0], labels[1], labels[2]
		default:
			continue
		}
		target := world.Workload(link.Workload)
		if target == nil || target.Spec.GVC != gvc || link.Replica != "" && target.Spec.Type != joustv1.WorkloadStateful {
			continue
		}
		for _, port := range target.Spec.Ports() {
			if strconv.Itoa(int(port.Number)) == digits {
				link.Port = port.Number
				links[address] = link
			}
		}
	}
}

// Links lists what the template's replicas call.
func (t *Template) Links() []Link {
	return slices.Compact(slices.SortedFunc(maps.Values(t.links), func(a, b Link) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Replica, b.Replica), cmp.Compare(a.Port, b.Port))
	}))
}

// relink replaces each internal address in text with the one that reaches it.
func (t *Template) relink(text string, address func(Link) string) string {
	if len(t.links) == 0 {
		return text
	}
	return hostPortPattern().ReplaceAllStringFunc(text, func(match string) string {
		if link, ok := t.links[match]; ok {
			return address(link)
		}
		return match
	})
}
