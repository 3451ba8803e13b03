package isolate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	rbacGroup = "rbac.authorization.k8s.io"
	// downPolicy has the value keep on an object that down must spare.
	downPolicy = "tilt.dev/down-policy"
)

// clusterWideKinds are the built-in kinds with no namespace, but for the two that are renamed.
var clusterWideKinds = []string{
	"APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterRole", "ClusterTrustBundle", "CustomResourceDefinition",
	"DeviceClass", "FlowSchema", "IPAddress", "IngressClass", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
	"MutatingWebhookConfiguration", "Node", "PersistentVolume", "PodSecurityPolicy", "PriorityClass", "PriorityLevelConfiguration",
	"RuntimeClass", "ServiceCIDR", "StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ValidatingWebhookConfiguration", "VolumeAttachment", "VolumeAttributesClass", "VolumeSnapshotClass", "GatewayClass",
}

// mover moves the objects of all of a Tiltfile's YAML into one namespace.
type mover struct {
	*rewrite
	// vacated are the namespaces that the YAML names, and "default".
	vacated map[string]bool
	// origins has the declared namespace of each moved object, to find two that would merge.
	origins map[[3]string]string
	shared  []string
}

func (r *rewrite) kubernetes() error {
	m := &mover{rewrite: r, vacated: map[string]bool{"default": true}, origins: map[[3]string]string{}}
	applies := slices.DeleteFunc(objectsOf[tiltv1.KubernetesApply](r), func(a *tiltv1.KubernetesApply) bool { return a.Spec.YAML == "" })
	parsed := make([][]*manifest.Object, len(applies))
	for i, apply := range applies {
		var err error
		if parsed[i], err = manifest.Parse("the YAML of "+apply.Name, apply.Spec.YAML); err != nil {
			return err
		}
		for _, o := range parsed[i] {
			m.vacated[o.GetNamespace()] = o.GetNamespace() != "" && !isSystem(o.GetNamespace())
		}
	}
	for i, apply := range applies {
		objects, err := m.moveAll(parsed[i])
		if err == nil {
			apply.Spec.YAML, err = manifest.Encode(objects)
		}
		if err != nil {
			return err
		}
	}
	if len(m.shared) > 0 {
		r.Warnf("All checkouts share these objects, and down leaves them: %s.", strings.Join(m.shared, ", "))
	}
	return nil
}

func isSystem(namespace string) bool { return strings.HasPrefix(namespace, "kube-") }

func (m *mover) moveAll(objects []*manifest.Object) (moved []*manifest.Object, err error) {
	hasNamespace := false
	for _, o := range objects {
		switch {
		case o.Is("", "Namespace") && !isSystem(o.GetName()):
			if hasNamespace {
				continue
			}
			hasNamespace = true
			o.SetName(m.Namespace)
		case o.Is(rbacGroup, "ClusterRoleBinding"), o.Is(rbacGroup, "RoleBinding") && isSystem(o.GetNamespace()):
			o.SetName(o.GetName() + "-" + m.Suffix) // each checkout binds its own accounts
			m.moveSubjects(o)
		case slices.Contains(clusterWideKinds, o.GetKind()), isSystem(o.GetNamespace()), o.Is("", "Namespace"):
			m.shared = append(m.shared, o.String())
			keep(o)
		default:
			if err := m.moveOne(o); err != nil {
				return nil, err
			}
		}
		moved = append(moved, o)
	}
	return moved, nil
}

func (m *mover) moveOne(o *manifest.Object) error {
	key := [3]string{o.Group(), o.GetKind(), o.GetName()}
	if other, taken := m.origins[key]; taken && other != o.GetNamespace() && o.GetName() != "" {
		return &usererr.Error{
			What: fmt.Sprintf("%s is in the namespaces %q and %q, which become one", o, other, o.GetNamespace()), Next: "Rename one of them.",
		}
	}
	m.origins[key] = o.GetNamespace()
	if o.Is(rbacGroup, "RoleBinding") {
		m.moveSubjects(o)
	}
	if o.GetNamespace() != "" {
		o.SetNamespace(m.Namespace)
	}
	if m.Removing && strings.Contains(o.Group(), ".") && !isBuiltinGroup(o.Group()) {
		keep(o) // it may be cluster-wide; if it is not, it goes with the namespace
	}
	return nil
}

func isBuiltinGroup(group string) bool {
	return slices.Contains([]string{rbacGroup, "networking.k8s.io", "discovery.k8s.io", "coordination.k8s.io"}, group)
}

func (m *mover) moveSubjects(binding *manifest.Object) {
	value, _, _ := unstructured.NestedFieldNoCopy(binding.Object, "subjects")
	subjects, _ := value.([]any)
	for _, item := range subjects {
		subject, _ := item.(map[string]any)
		if namespace, _ := subject["namespace"].(string); m.vacated[namespace] {
			subject["namespace"] = m.Namespace
		}
	}
}

// sharedMark tells the objects that isolation keeps from those that the user does.
const sharedMark = "joust.dev/shared"

func keep(o *manifest.Object) {
	annotations := o.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	if annotations[downPolicy] != "keep" {
		annotations[downPolicy], annotations[sharedMark] = "keep", "true"
	}
	o.SetAnnotations(annotations)
}

// KeptByUser names an object of the rewritten YAML that deleting the checkout's
// namespace would take against the user's wish, or is "".
func KeptByUser(apply *tiltv1.KubernetesApply) string {
	objects, _ := manifest.Parse(apply.Name, apply.Spec.YAML) // Rewrite wrote it
	for _, o := range objects {
		inNamespace := !slices.Contains(clusterWideKinds, o.GetKind()) && !isSystem(o.GetNamespace())
		if a := o.GetAnnotations(); inNamespace && a[downPolicy] == "keep" && a[sharedMark] == "" {
			return o.String()
		}
	}
	return ""
}
