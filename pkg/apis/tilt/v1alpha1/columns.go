package v1alpha1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
)

const noValue = "<none>"

// Condition returns the condition of that type, or an empty one.
func (s *UIResourceStatus) Condition(t UIResourceConditionType) UIResourceCondition {
	for _, c := range s.Conditions {
		if c.Type == t {
			return c
		}
	}
	return UIResourceCondition{}
}

// Columns implements apis.Tabular.
func (o *UIResource) Columns() []apis.Column {
	s := &o.Status
	ready := s.Condition(UIResourceReady)
	links := make([]string, len(s.EndpointLinks))
	for i, link := range s.EndpointLinks {
		links[i] = link.URL
	}
	return []apis.Column{
		{Name: "Update", Value: string(cmp.Or(s.UpdateStatus, UpdateStatusNone))},
		{Name: "Runtime", Value: string(cmp.Or(s.RuntimeStatus, RuntimeStatusNone))},
		{Name: "Ready", Value: string(cmp.Or(ready.Status, metav1.ConditionUnknown))},
		{Name: "Reason", Value: cmp.Or(ready.Reason, noValue)},
		{Name: "Links", Value: cmp.Or(strings.Join(links, ","), noValue), Wide: true},
	}
}
