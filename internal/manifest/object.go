// Package manifest reads, inspects and rewrites Kubernetes YAML without a cluster.
//
// Objects stay unstructured, so a field that this build has never heard of
// reaches the cluster as it was written. Only built-in kinds are searched for
// pods and images; a custom resource is searched where a [Locator] says.
package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Object is one Kubernetes object and the place where it was written.
type Object struct {
	unstructured.Unstructured
	File string
	Line int // first line of the object's document, from 1
}

// fields is a decoded YAML mapping.
type fields = map[string]any

// Clone returns a deep copy.
func (o *Object) Clone() *Object {
	return &Object{Unstructured: *o.DeepCopy(), File: o.File, Line: o.Line}
}

// Place is "file:line", for messages.
func (o *Object) Place() string { return fmt.Sprintf("%s:%d", o.File, o.Line) }

// String is the kind and name, such as "Deployment web".
func (o *Object) String() string { return o.GetKind() + " " + o.GetName() }

// Group is the API group, which is empty for the core one.
func (o *Object) Group() string { return o.GroupVersionKind().Group }

// Is reports whether o has this group and kind, in any version.
func (o *Object) Is(group, kind string) bool { return o.GetKind() == kind && o.Group() == group }

// Encode writes objects as one YAML stream with sorted keys.
func Encode(objects []*Object) (string, error) {
	var out strings.Builder
	for i, o := range objects {
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return "", fmt.Errorf("%s: cannot write %s as YAML: %w", o.Place(), o, err)
		}
		if i > 0 {
			out.WriteString("---\n")
		}
		out.Write(text)
	}
	return out.String(), nil
}

// kindOrder lists kinds so that each comes after those it may need.
var kindOrder = [...]string{
	"Namespace", "ResourceQuota", "StorageClass", "CustomResourceDefinition", "MutatingWebhookConfiguration",
	"ServiceAccount", "PodSecurityPolicy", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding",
	"PersistentVolume", "PersistentVolumeClaim", "ConfigMap", "Secret", "Service", "LimitRange", "PriorityClass",
	"Deployment", "StatefulSet", "CronJob", "PodDisruptionBudget",
}

// Rank is a kind's place in the order of applying. Unlisted kinds share the last.
func Rank(kind string) int {
	if i := slices.Index(kindOrder[:], kind); i >= 0 {
		return i
	}
	return len(kindOrder)
}

// Sorted returns objects in the order of applying; those of one rank keep their order.
func Sorted(objects []*Object) []*Object {
	return slices.SortedStableFunc(slices.Values(objects), func(a, b *Object) int {
		return cmp.Compare(Rank(a.GetKind()), Rank(b.GetKind()))
	})
}

// UniqueNames gives each object the shortest lower-cased name that no other
// has, of name, name:kind, name:kind:namespace and name:kind:namespace:group,
// and last of all adds its index. Names have at least minParts parts.
func UniqueNames(objects []*Object, minParts int) []string {
	forms := make([][]string, len(objects))
	uses := map[string]int{}
	for i, o := range objects {
		parts := []string{o.GetName(), o.GetKind(), cmp.Or(o.GetNamespace(), "default"), cmp.Or(o.Group(), "core")}
		for n := min(max(minParts, 1), len(parts)); n <= len(parts); n++ {
			form := strings.ToLower(strings.Join(parts[:n], ":"))
			forms[i] = append(forms[i], form)
			uses[form]++
		}
	}
	names := make([]string, len(objects))
	for i, candidates := range forms {
		if at := slices.IndexFunc(candidates, func(form string) bool { return uses[form] == 1 }); at >= 0 {
			names[i] = candidates[at]
		} else {
			names[i] = fmt.Sprintf("%s:%d", candidates[len(candidates)-1], i)
		}
	}
	return names
}

// mapAt follows path through nested mappings; it is nil where the path ends early.
func mapAt(m fields, path ...string) fields {
	for _, key := range path {
		m, _ = m[key].(fields)
	}
	return m
}

// ensureMap is mapAt, but makes the mappings that are missing.
func ensureMap(m fields, path ...string) fields {
	for _, key := range path {
		next, ok := m[key].(fields)
		if !ok {
			next = fields{}
			m[key] = next
		}
		m = next
	}
	return m
}

// mapsAt returns the mappings in the list m[key].
func mapsAt(m fields, key string) []fields {
	list, _ := m[key].([]any)
	var found []fields
	for _, item := range list {
		if item, ok := item.(fields); ok {
			found = append(found, item)
		}
	}
	return found
}

func stringAt(m fields, key string) string {
	s, _ := m[key].(string)
	return s
}

func stringMap(m fields) map[string]string {
	out := make(map[string]string, len(m))
	for key := range m {
		out[key] = stringAt(m, key)
	}
	return out
}
