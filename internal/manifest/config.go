package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/logs"
)

// SecretValues lists the data and stringData entries of the Secrets among objects.
func SecretValues(objects []*Object) []logs.Secret {
	var values []logs.Secret
	for _, o := range objects {
		if !o.Is("", "Secret") {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			entries := mapAt(o.Object, field)
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				value := []byte(stringAt(entries, key))
				if decoded, err := base64.StdEncoding.DecodeString(string(value)); field == "data" && err == nil {
					value = decoded
				}
				values = append(values, logs.Secret{Name: o.GetName(), Key: key, Value: string(value)})
			}
		}
	}
	return values
}

// Redact returns a YAML stream without the values of its Secrets. A stream that has none stays as it is.
func Redact(text string) string {
	const unreadable = "# [redacted: this YAML is not valid, and may hold a Secret]\n"
	if !strings.Contains(text, "Secret") {
		return text
	}
	objects, err := Parse("", text)
	if err != nil {
		return unreadable
	}
	if SecretValues(objects) == nil {
		return text
	}
	for _, o := range objects {
		if !o.Is("", "Secret") {
			continue
		}
		delete(mapAt(o.Object, "metadata", "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
		for _, entries := range []fields{mapAt(o.Object, "data"), mapAt(o.Object, "stringData")} {
			for key := range entries {
				entries[key] = fmt.Sprintf("[redacted secret %s:%s]", o.GetName(), key)
			}
		}
	}
	if text, err = Encode(objects); err != nil {
		return unreadable
	}
	return text
}

// ConfigRef names a ConfigMap or Secret in the namespace of the pod that reads it.
type ConfigRef struct{ Kind, Name string }

// IsConfig reports whether o is a ConfigMap or a Secret.
func (o *Object) IsConfig() bool { return o.Is("", "ConfigMap") || o.Is("", "Secret") }

// ConfigDigest is a hash of the values that a ConfigMap or Secret has for the
// keys of declared. It is the same for an object as written and as a cluster returns it.
func (o *Object) ConfigDigest(declared *Object) string {
	own, entries := o.configEntries(), declared.configEntries()
	for key := range entries {
		entries[key] = own[key]
	}
	return digest(entries)
}

func (o *Object) configEntries() map[string][]byte {
	entries := map[string][]byte{}
	for _, field := range []string{"data", "binaryData", "stringData"} {
		for key, value := range stringMap(mapAt(o.Object, field)) {
			entries[key] = []byte(value)
			if field == "binaryData" || field == "data" && o.GetKind() == "Secret" {
				entries[key], _ = base64.StdEncoding.DecodeString(value)
			}
		}
	}
	maps.DeleteFunc(entries, func(_ string, value []byte) bool { return len(value) == 0 })
	return entries
}

// ConfigRefs lists the ConfigMaps and Secrets that o's pods read, as environment or volumes.
func (o *Object) ConfigRefs() []ConfigRef {
	var refs []ConfigRef
	add := func(m fields, configMapKey, secretKey string) {
		secret := mapAt(m, secretKey)
		for _, ref := range []ConfigRef{
			{"ConfigMap", stringAt(mapAt(m, configMapKey), "name")},
			{"Secret", stringAt(secret, "name")},
			{"Secret", stringAt(secret, "secretName")},
		} {
			if ref.Name != "" && !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	for _, c := range o.containers() {
		for _, source := range mapsAt(c, "envFrom") {
			add(source, "configMapRef", "secretRef")
		}
		for _, env := range mapsAt(c, "env") {
			add(mapAt(env, "valueFrom"), "configMapKeyRef", "secretKeyRef")
		}
	}
	for _, volume := range mapsAt(o.podSpec(), "volumes") {
		add(volume, "configMap", "secret")
		for _, source := range mapsAt(mapAt(volume, "projected"), "sources") {
			add(source, "configMap", "secret")
		}
	}
	return refs
}

// AnnotatePods sets an annotation on o's pod template, if it has one.
func (o *Object) AnnotatePods(key, value string) {
	if template := o.podTemplate(); template != nil {
		ensureMap(template, "metadata", "annotations")[key] = value
	}
}
