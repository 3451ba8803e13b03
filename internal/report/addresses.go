package report

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/view"
)

// Addresses returns environment variables that say where a project's parts are.
// A resource's second link is JOUST_NAME_URL_2, and so on.
func Addresses(state *view.State) map[string]string {
	vars := map[string]string{"JOUST_URL": state.Project.WebURL}
	for _, cluster := range state.Clusters {
		if cluster.Namespace != "" {
			vars["JOUST_NAMESPACE"] = cluster.Namespace
		}
	}
	for _, r := range state.Resources {
		prefix := "JOUST_" + variableName(r.Name)
		for _, link := range r.Status.Links {
			suffix := ""
			for n := 2; vars[prefix+"_URL"+suffix] != ""; n++ {
				suffix = "_" + strconv.Itoa(n)
			}
			vars[prefix+"_URL"+suffix] = link.URL
			if address, err := url.Parse(link.URL); err == nil && address.Port() != "" {
				vars[prefix+"_PORT"+suffix] = address.Port()
			}
		}
	}
	return vars
}

func variableName(resource string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(resource))
}
