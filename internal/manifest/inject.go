package manifest

import (
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/joust-dev/joust/internal/imageref"
)

// Labels that mark what was deployed. They have Tilt's values, which scripts select on.
const (
	LabelManagedBy       = "app.kubernetes.io/managed-by"
	ManagedByValue       = "tilt"
	LabelPodTemplateHash = "tilt.dev/pod-template-hash"
)

// Image is a built image that replaces the references which Selector matches.
type Image struct {
	Selector imageref.Selector
	Ref      string
	InEnv    bool
	// Command and Args replace those of the image's containers unless nil.
	Command, Args *[]string
	// Wrapper goes before the command of a container that sets one, as it does in the image's entrypoint.
	Wrapper []string
}

// InjectImages rewrites objects in place to run images. An image that no object uses is an error.
func InjectImages(objects []*Object, images []Image, locators []Locator) error {
	if len(images) == 0 {
		return nil
	}
	used := make([]bool, len(images))
	for _, o := range objects {
		slots, err := o.imageSlots(locators)
		if err != nil {
			return err
		}
		for _, s := range slots {
			matches := func(image Image) bool { return (image.InEnv || !s.inEnv) && image.Selector.MatchesString(s.image) }
			if i := slices.IndexFunc(images, matches); i >= 0 {
				used[i] = true
				s.set(images[i].Ref)
				setList(s.container, "command", images[i].Command)
				setList(s.container, "args", images[i].Args)
				wrapCommand(s.container, images[i].Wrapper)
			}
		}
		// Built tags never change, and may exist only on the node.
		for _, c := range o.containers() {
			c["imagePullPolicy"] = "IfNotPresent"
		}
		// In order, a StatefulSet never replaces a pod that has not become ready.
		if o.Is("apps", "StatefulSet") {
			ensureMap(o.Object, "spec")["podManagementPolicy"] = "Parallel"
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return fmt.Errorf("the image %s is not used in this YAML", images[i].Selector.Ref)
	}
	return nil
}

func wrapCommand(container fields, wrapper []string) {
	if command, _ := container["command"].([]any); len(command) > 0 && len(wrapper) > 0 {
		setList(container, "command", &wrapper)
		container["command"] = append(container["command"].([]any), command...)
	}
}

func setList(container fields, key string, values *[]string) {
	if container == nil || values == nil {
		return
	}
	delete(container, key)
	for _, value := range *values {
		list, _ := container[key].([]any)
		container[key] = append(list, value)
	}
}

// Stamp labels o and its templates as managed, and its pod template with a
// hash of that template. It must be the last change to the object.
func (o *Object) Stamp() {
	template := o.podTemplate()
	targets := []fields{o.Object, template}
	if o.Is("batch", "CronJob") {
		targets = append(targets, mapAt(o.Object, "spec", "jobTemplate"))
	}
	for _, target := range targets {
		if target != nil {
			ensureMap(target, "metadata", "labels")[LabelManagedBy] = ManagedByValue
		}
	}
	if template != nil || o.Is("", "Service") {
		// A selector on this label must go on matching the pods.
		selector := mapAt(o.Object, "spec", "selector")
		for _, m := range []fields{selector, mapAt(selector, "matchLabels")} {
			if _, ok := m[LabelManagedBy]; ok {
				m[LabelManagedBy] = ManagedByValue
			}
		}
	}
	if template != nil {
		labels := mapAt(template, "metadata", "labels")
		delete(labels, LabelPodTemplateHash)
		labels[LabelPodTemplateHash] = digest(template)
	}
}

// PodTemplateHash is the hash that Stamp gave o's pods, or "".
func (o *Object) PodTemplateHash() string { return o.PodLabels()[LabelPodTemplateHash] }

func digest(value any) string {
	text, _ := json.Marshal(value) // Parse admits only what JSON can hold
	sum := sha1.Sum(text)
	return hex.EncodeToString(sum[:10])
}
