package workload

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/manifest"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Labels of what is made for workloads.
const (
	LabelWorkload  = "joust.dev/workload"
	LabelRevision  = "joust.dev/revision"
	LabelRun       = "joust.dev/run"
	LabelVolumeSet = "joust.dev/volume-set"
	// LabelHelper marks the relay and other objects that joust needs for itself. Its value is their name.
	LabelHelper = "joust.dev/helper"
)

// MaxJobRetries is how often a failing run is tried again under OnFailure.
const MaxJobRetries = 6

// Site is what rendering needs to know of the cluster.
type Site struct {
	// Relay names the relay, and RelayPort gives its port for a Service's.
	Relay     string
	RelayPort func(Entrance) int32
	// AgentImage is needed if Template.NeedsAgent.
	AgentImage string
	// NodeDir holds the volume sets of a cluster with no default StorageClass.
	NodeDir string
	// Pinned maps images to their digests, and Copies maps paths here to their copies on the nodes.
	Pinned, Copies map[string]string
}

// Entrance is a port of the relay that leads to a workload.
type Entrance struct {
	Link
	// Caller is the only workload that is told of it, or empty for the Service that any pod may call.
	Caller string
	// Drain marks the port on which the workload's own pods ask whether they may stop.
	Drain bool
}

// SetDir is the folder of a volume set on a node.
func SetDir(nodeDir, set string) string { return path.Join(nodeDir, "volumes", set) }

func claimName(set string) string { return label("volumeset", set) }

func (t *Template) secretName() string { return SecretName(t.Name) }

// SecretName names the Kubernetes Secret of a workload.
func SecretName(workload string) string { return label(workload, "joust-secrets") }

// RunOwnerName names the ConfigMap that owns a cron workload's Jobs.
func RunOwnerName(workload string) string { return label(workload, "runs") }

// linkService is the caller's own name for a workload, so that the relay knows who calls.
func (t *Template) linkService(link Link) string {
	if link.Replica != "" {
		return label(t.Name, "to", link.Workload, link.Replica)
	}
	return label(t.Name, "to", link.Workload)
}

// PodRevision is the value of LabelRevision.
func (t *Template) PodRevision(site Site) string {
	if len(site.Pinned)+len(site.Copies) == 0 {
		return t.Revision()
	}
	sum := sha256.Sum256(fmt.Append(nil, site.Pinned, site.Copies))
	return fmt.Sprintf("%s-%x", t.Revision(), sum[:4])
}

// Sources returns the names or paths of a spec's volumes of one kind.
func Sources(spec *joustv1.WorkloadSpec, kind joustv1.VolumeKind) (names []string) {
	for i := range spec.Containers {
		for _, volume := range spec.Containers[i].Volumes {
			found, name := volume.Source()
			if found == joustv1.VolumeHost {
				name = hostpath.Resolve(spec.Containers[i].Local.Dir, name)
			}
			if found == kind && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// TakesTraffic reports whether the proxy has any reason to reach a replica.
func (t *Template) TakesTraffic() bool {
	return t.Spec.Type != joustv1.WorkloadCron && len(t.Ports()) > 0
}

// NeedsAgent reports whether the workload needs the relay or its image.
func (t *Template) NeedsAgent() bool {
	return t.TakesTraffic() || len(t.links)+len(Sources(t.Spec, joustv1.VolumeFromSet))+len(Sources(t.Spec, joustv1.VolumeHost)) > 0
}

func (t *Template) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{LabelWorkload: t.Name}}
}

// Kubernetes renders the objects to apply. The Secret, which may be nil, is apart
// because the others end up where the API shows them.
func (t *Template) Kubernetes(site Site, replicas int) (objects []*manifest.Object, secret *manifest.Object, err error) {
	b := t.buildPod(site)
	pod, err := b.template()
	if err != nil {
		return nil, nil, err
	}
	if len(b.secret) > 0 {
		secret = object("v1", "Secret", &corev1.Secret{ObjectMeta: t.meta(t.secretName()), Data: b.secret})
	}
	objects = t.services(site)
	var claims []corev1.PersistentVolumeClaim
	for _, set := range b.claims {
		if claims = append(claims, t.claim(set)); t.Spec.Type != joustv1.WorkloadStateful {
			objects = append(objects, object("v1", "PersistentVolumeClaim", &claims[len(claims)-1]))
		}
	}
	options, selector := t.Spec.RolloutOptions, &metav1.LabelSelector{MatchLabels: t.meta("").Labels}
	switch t.Spec.Type {
	case joustv1.WorkloadCron:
		objects = append(objects, object("v1", "ConfigMap", &corev1.ConfigMap{
			ObjectMeta: t.meta(RunOwnerName(t.Name)), Data: map[string]string{"schedule": t.Spec.Job.Schedule},
		}))
	case joustv1.WorkloadStateful:
		headless := &corev1.Service{ObjectMeta: t.meta(label(t.Name, "headless")), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: selector.MatchLabels, PublishNotReadyAddresses: true,
		}}
		objects = append(objects, object("v1", "Service", headless), object("apps/v1", "StatefulSet", &appsv1.StatefulSet{
			ObjectMeta: t.meta(t.Name), Spec: appsv1.StatefulSetSpec{
				Replicas: new(int32(replicas)), Selector: selector, Template: pod, ServiceName: headless.Name, VolumeClaimTemplates: claims,
				MinReadySeconds: options.MinReadySeconds, PodManagementPolicy: appsv1.PodManagementPolicyType(options.ScalingPolicy),
			},
		}))
	default:
		objects = append(objects, object("apps/v1", "Deployment", &appsv1.Deployment{
			ObjectMeta: t.meta(t.Name), Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(replicas)), Selector: selector, Template: pod, MinReadySeconds: options.MinReadySeconds, RevisionHistoryLimit: new(int32(1)),
				Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxSurge: kubeBound(options.MaxSurgeReplicas, 1), MaxUnavailable: kubeBound(options.MaxUnavailableReplicas, 0),
				}},
			},
		}))
	}
	return objects, secret, nil
}

// kubeBound unquotes a count, which Kubernetes would take for a bad percentage.
func kubeBound(v *intstr.IntOrString, unset int32) *intstr.IntOrString {
	if v == nil {
		return new(intstr.FromInt32(unset))
	}
	return new(intstr.Parse(v.String()))
}

func (t *Template) claim(set string) corev1.PersistentVolumeClaim {
	gib := int32(10)
	for _, known := range t.Spec.VolumeSets {
		if known.Name == set {
			gib = cmp.Or(known.InitialCapacity, gib)
		}
	}
	return corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: claimName(set), Labels: map[string]string{LabelVolumeSet: set}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(gib)<<30, resource.BinarySI)}},
		},
	}
}

// services renders the Services that lead to the relay: the workload's own, and one for each that it calls.
func (t *Template) services(site Site) (objects []*manifest.Object) {
	var services []*corev1.Service
	add := func(name string, entrance Entrance) {
		if len(services) == 0 || services[len(services)-1].Name != name {
			services = append(services, &corev1.Service{ObjectMeta: t.meta(name), Spec: corev1.ServiceSpec{Selector: map[string]string{LabelHelper: site.Relay}}})
		}
		spec := &services[len(services)-1].Spec
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: "port-" + strconv.Itoa(int(entrance.Port)), Port: entrance.Port, TargetPort: intstr.FromInt32(site.RelayPort(entrance)),
		})
	}
	for _, port := range t.Spec.Ports() {
		if t.TakesTraffic() {
			add(t.Name, Entrance{Link: Link{Workload: t.Name, Port: port.Number}})
		}
	}
	if t.TakesTraffic() {
		add(t.Name, Entrance{Link: Link{Workload: t.Name, Port: t.drainPort()}, Drain: true})
	}
	for _, link := range t.Links() {
		add(t.linkService(link), Entrance{Link: link, Caller: t.Name})
	}
	for _, service := range services {
		objects = append(objects, object("v1", "Service", service))
	}
	return objects
}

// Job renders one run of a cron workload. The owner is the UID of its RunOwnerName.
func (t *Template) Job(site Site, run string, owner types.UID) (*manifest.Object, error) {
	pod, err := t.buildPod(site).template()
	if err != nil {
		return nil, err
	}
	pod.Labels[LabelRun] = run
	job := &batchv1.Job{ObjectMeta: t.meta(run), Spec: batchv1.JobSpec{Template: pod, BackoffLimit: new(int32(0))}}
	job.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: RunOwnerName(t.Name), UID: owner}}
	if t.Spec.Job.RestartPolicy == joustv1.JobRestartOnFailure {
		*job.Spec.BackoffLimit = MaxJobRetries
	}
	if limit := t.Spec.Job.ActiveDeadlineSeconds; limit != nil {
		job.Spec.ActiveDeadlineSeconds = new(int64(*limit) + 60) // for when the daemon is not there to stop it
	}
	return object("batch/v1", "Job", job), nil
}

func object(apiVersion, kind string, typed runtime.Object) *manifest.Object {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		panic(err) // every built-in kind converts
	}
	delete(fields, "status")
	o := &manifest.Object{}
	o.Object = fields
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	return o
}

func unmarshalStrict(text []byte, into *corev1.PodTemplateSpec) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
