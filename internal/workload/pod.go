package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"github.com/joust-dev/joust/internal/hostpath"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const podNameVariable = "HOSTNAME"

// podBuilder renders the pod template of one Template.
type podBuilder struct {
	*Template
	site Site
	pod  corev1.PodSpec
	// secret holds the values that the pod reads from its Kubernetes Secret.
	secret map[string][]byte
	// claims names the volume sets that need a claim.
	claims []string
}

func (t *Template) buildPod(site Site) *podBuilder {
	s := t.Spec
	b := &podBuilder{Template: t, site: site, secret: map[string][]byte{}, pod: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(*s.RolloutOptions.TerminationGracePeriodSeconds)),
		// A Service named redis would otherwise set REDIS_PORT.
		EnableServiceLinks: new(false),
		Affinity:           s.Extras.Affinity, Tolerations: s.Extras.Tolerations, TopologySpreadConstraints: s.Extras.TopologySpreadConstraints,
	}}
	if isSet(s.SecurityOptions) {
		b.pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: s.SecurityOptions.RunAsUser, FSGroup: s.SecurityOptions.FilesystemGroupID}
	}
	if s.Job != nil {
		b.pod.RestartPolicy = corev1.RestartPolicy(s.Job.RestartPolicy)
	}
	for i := range s.Containers {
		b.addContainer(i)
	}
	b.addDrain()
	return b
}

// template lays the workload's podTemplate over the pod.
func (b *podBuilder) template() (template corev1.PodTemplateSpec, err error) {
	template.Spec = b.pod
	if patch := b.Spec.PodTemplate; patch != nil {
		text, _ := json.Marshal(template)
		if text, err = strategicpatch.StrategicMergePatch(text, patch.Raw, corev1.PodTemplateSpec{}); err == nil {
			template = corev1.PodTemplateSpec{}
			err = unmarshalStrict(text, &template)
		}
		if err != nil {
			return template, fmt.Errorf("spec.podTemplate: %w", err)
		}
	}
	metav1.SetMetaDataLabel(&template.ObjectMeta, LabelWorkload, b.Name)
	metav1.SetMetaDataLabel(&template.ObjectMeta, LabelRevision, b.PodRevision(b.site))
	return template, nil
}

func (b *podBuilder) text(text string) string {
	return b.relink(text, func(link Link) string { return fmt.Sprintf("%s:%d", b.linkService(link), link.Port) })
}

func (b *podBuilder) texts(words []string) (translated []string) {
	for _, word := range words {
		translated = append(translated, b.text(word))
	}
	return translated
}

func (b *podBuilder) addContainer(i int) {
	c := &b.Spec.Containers[i]
	out := corev1.Container{
		Name: c.Name, Image: cmp.Or(b.site.Pinned[c.Image], c.Image), Args: b.texts(c.Args), WorkingDir: c.WorkingDir,
		Env: b.variables(i), Resources: b.resources(c),
	}
	if c.Command != "" {
		out.Command = []string{c.Command}
	}
	if c.ImageMap != "" {
		out.ImagePullPolicy = corev1.PullIfNotPresent // a built tag never changes, and may exist only on the node
	}
	ports := c.AllPorts()
	for _, port := range ports {
		out.Ports = append(out.Ports, corev1.ContainerPort{ContainerPort: port.Number})
	}
	out.Lifecycle = &corev1.Lifecycle{PostStart: b.hook(c.Lifecycle.PostStart), PreStop: b.hook(c.Lifecycle.PreStop)}
	if b.Spec.Type != joustv1.WorkloadCron {
		out.StartupProbe, out.LivenessProbe, out.ReadinessProbe = b.probe(i, c.StartupProbe), b.probe(i, c.LivenessProbe), b.probe(i, c.ReadinessProbe)
		if out.ReadinessProbe != nil {
			out.ReadinessProbe.SuccessThreshold = c.ReadinessProbe.SuccessThreshold
		} else if len(ports) > 0 {
			out.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(ports[0].Number)}}}
		}
	}
	for index := range c.Volumes {
		out.VolumeMounts = append(out.VolumeMounts, b.mount(i, index))
	}
	b.pod.Containers = append(b.pod.Containers, out)
}

func podField(name, fieldPath string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: fieldPath}}}
}

// variables puts joust's own first, so that the container's may refer to them or replace them.
func (b *podBuilder) variables(container int) []corev1.EnvVar {
	env := []corev1.EnvVar{podField(podNameVariable, "metadata.name"), {Name: "JOUST_REPLICA", Value: "0"}}
	if b.Spec.Type == joustv1.WorkloadStateful {
		env[1] = podField("JOUST_REPLICA", "metadata.labels['"+appsv1.PodIndexLabel+"']")
	}
	own := b.ownEnv(container, func(port int32) int { return int(port) })
	for i, volume := range b.Spec.Containers[container].Volumes {
		own = append(own, variable{Name: "JOUST_VOLUME_" + strconv.Itoa(i), Value: volume.Path})
	}
	for _, v := range slices.Concat(own, b.env[container]) {
		next := corev1.EnvVar{Name: v.Name, Value: b.text(v.Value)}
		if v.Secret {
			ref := &corev1.SecretKeySelector{Key: b.keep(v.Value, container, v.Name)}
			ref.Name, next.Value, next.ValueFrom = b.secretName(), "", &corev1.EnvVarSource{SecretKeyRef: ref}
		}
		env = append(slices.DeleteFunc(env, func(earlier corev1.EnvVar) bool { return earlier.Name == v.Name }), next)
	}
	return env
}

// keep stores a secret value under a key that depends only on where it is used.
func (b *podBuilder) keep(value string, container int, use string) (key string) {
	sum := sha256.Sum256([]byte(use))
	key = fmt.Sprintf("%s.%x", b.Spec.Containers[container].Name, sum[:6])
	b.secret[key] = []byte(b.text(value))
	return key
}

func (b *podBuilder) resources(c *joustv1.WorkloadContainer) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Limits: corev1.ResourceList{}, Requests: corev1.ResourceList{}}
	set := func(name corev1.ResourceName, limit, least *resource.Quantity) {
		if limit != nil {
			r.Limits[name] = *limit
		}
		if limit != nil || least != nil {
			r.Requests[name] = ptr.Deref(least, resource.Quantity{}) // or it would default to the limit
		}
	}
	set(corev1.ResourceCPU, c.CPU, c.MinCPU)
	set(corev1.ResourceMemory, c.Memory, c.MinMemory)
	count := func(n *int32) resource.Quantity {
		return *resource.NewQuantity(int64(ptr.Deref(n, 1)), resource.DecimalSI)
	}
	if gpu := c.GPU.Nvidia; gpu != nil {
		r.Limits["nvidia.com/gpu"] = count(gpu.Quantity)
	}
	if gpu := c.GPU.Custom; gpu != nil {
		if r.Limits[corev1.ResourceName(gpu.Resource)] = count(gpu.Quantity); gpu.RuntimeClass != "" {
			b.pod.RuntimeClassName = &gpu.RuntimeClass
		}
	}
	return r
}

func (b *podBuilder) hook(hook *joustv1.LifecycleHook) *corev1.LifecycleHandler {
	if hook == nil {
		return nil
	}
	return &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: b.texts(hook.Exec.Command)}}
}

func (b *podBuilder) probe(container int, p *joustv1.WorkloadProbe) *corev1.Probe {
	if p == nil {
		return nil
	}
	out := &corev1.Probe{InitialDelaySeconds: *p.InitialDelaySeconds, PeriodSeconds: p.PeriodSeconds, TimeoutSeconds: p.TimeoutSeconds, FailureThreshold: p.FailureThreshold}
	switch port := b.ProbePort(container, p); {
	case p.Exec != nil:
		out.Exec = &corev1.ExecAction{Command: b.texts(p.Exec.Command)}
	case p.GRPC != nil:
		out.GRPC = &corev1.GRPCAction{Port: port}
	case p.HTTPGet != nil:
		out.HTTPGet = &corev1.HTTPGetAction{Path: p.HTTPGet.Path, Port: intstr.FromInt32(port), Scheme: corev1.URIScheme(p.HTTPGet.Scheme)}
		for _, header := range p.HTTPGet.HTTPHeaders {
			out.HTTPGet.HTTPHeaders = append(out.HTTPGet.HTTPHeaders, corev1.HTTPHeader(header))
		}
	default:
		out.TCPSocket = &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}
	}
	return out
}

func (b *podBuilder) addVolume(name string, source corev1.VolumeSource) {
	if !slices.ContainsFunc(b.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		b.pod.Volumes = append(b.pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
}

func (b *podBuilder) mount(container, index int) corev1.VolumeMount {
	c := &b.Spec.Containers[container]
	volume := c.Volumes[index]
	mount := corev1.VolumeMount{Name: label(c.Name, strconv.Itoa(index)), MountPath: volume.Path}
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	switch kind, name := volume.Source(); kind {
	case joustv1.VolumeFromSet:
		return b.mountSet(name, volume)
	case joustv1.VolumeScratch:
		mount.Name = label("scratch", name)
	case joustv1.VolumeKubernetesSecret:
		source = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
	case joustv1.VolumeHost:
		here := hostpath.Resolve(c.Local.Dir, name)
		mount.ReadOnly, source = true, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: cmp.Or(b.site.Copies[here], name)}}
	case joustv1.VolumeSecret:
		source = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: b.secretName()}}
		files := b.files[container][index]
		for _, file := range slices.Sorted(maps.Keys(files)) {
			if file == "" {
				mount.SubPath = joustv1.SecretPayload
			}
			item := corev1.KeyToPath{Key: b.keep(files[file], container, path.Join(volume.Path, file)), Path: cmp.Or(file, joustv1.SecretPayload)}
			source.Secret.Items = append(source.Secret.Items, item)
		}
		if len(files) == 0 { // no items would mean every key
			source = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		}
	}
	b.addVolume(mount.Name, source)
	return mount
}

func (b *podBuilder) mountSet(set string, volume joustv1.WorkloadVolume) corev1.VolumeMount {
	mount := corev1.VolumeMount{Name: claimName(set), MountPath: volume.Path}
	stateful, onNode := b.Spec.Type == joustv1.WorkloadStateful, b.site.NodeDir != ""
	switch {
	case onNode:
		if mount.SubPathExpr = "shared"; stateful {
			mount.SubPathExpr = "$(" + podNameVariable + ")"
		}
		b.addVolume(mount.Name, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: SetDir(b.site.NodeDir, set), Type: new(corev1.HostPathDirectoryOrCreate)}})
	case !stateful:
		b.addVolume(mount.Name, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.Name}})
	}
	if !onNode && !slices.Contains(b.claims, set) {
		b.claims = append(b.claims, set)
	}
	// fsGroup does not reach a node's folder, so the agent opens it to any user.
	if recycle := volume.RecoveryPolicy == joustv1.RecoveryRecycle; recycle || onNode {
		action, own := "open", mount
		if own.MountPath = "/volume"; recycle {
			action = "empty"
		}
		b.pod.InitContainers = append(b.pod.InitContainers, corev1.Container{
			Name: "joust-volume-" + strconv.Itoa(len(b.pod.InitContainers)), Image: b.site.AgentImage, ImagePullPolicy: corev1.PullIfNotPresent,
			Args: []string{"volume", action, own.MountPath}, Env: []corev1.EnvVar{podField(podNameVariable, "metadata.name")},
			VolumeMounts: []corev1.VolumeMount{own}, SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))},
		})
	}
	return mount
}
