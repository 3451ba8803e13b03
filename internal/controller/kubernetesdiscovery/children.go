package kubernetesdiscovery

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func childMeta(discovery *tiltv1.KubernetesDiscovery, name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name}
	if resource := controller.ResourceOf(discovery); resource != "" {
		meta.Annotations = map[string]string{tiltv1.AnnotationResource: resource}
	}
	return meta
}

func logStreams(discovery *tiltv1.KubernetesDiscovery, pods []kube.Pod) []apis.Object {
	template := cmp.Or(discovery.Spec.PodLogStreamTemplateSpec, &tiltv1.PodLogStreamTemplateSpec{})
	var streams []apis.Object
	for _, pod := range pods {
		streams = append(streams, &tiltv1.PodLogStream{
			ObjectMeta: childMeta(discovery, tiltv1.PodLogStreamName(discovery.Name, pod.Namespace, pod.Name)),
			Spec: tiltv1.PodLogStreamSpec{
				Pod: pod.Name, Namespace: pod.Namespace, Cluster: discovery.Spec.Cluster,
				SinceTime: template.SinceTime, OnlyContainers: template.OnlyContainers, IgnoreContainers: template.IgnoreContainers,
			},
		})
	}
	return streams
}

// portForward aims the template at the best pod. With none, the forward names
// no pod, and so keeps its ports and holds connections until there is one.
func (s *search) portForward(log *logs.Span, discovery *tiltv1.KubernetesDiscovery, pods []kube.Pod) *tiltv1.PortForward {
	template := discovery.Spec.PortForwardTemplateSpec
	if template == nil || len(template.Forwards) == 0 {
		return nil
	}
	spec := tiltv1.PortForwardSpec{Cluster: discovery.Spec.Cluster, Forwards: slices.Clone(template.Forwards)}
	if len(discovery.Spec.Watches) > 0 {
		spec.Namespace = discovery.Spec.Watches[0].Namespace
	}
	var declared []int32
	if best := kube.BestPod(withMostPorts(pods, spec.Forwards), s.forwarded); best != nil {
		s.forwarded, spec.PodName, spec.Namespace, declared = best.UID, best.Name, best.Namespace, declaredPorts(*best)
	}
	for i := range spec.Forwards {
		f := &spec.Forwards[i]
		if f.ContainerPort != 0 || f.Service != "" {
			continue
		}
		asked := cmp.Or(f.DeclaredPort, f.LocalPort)
		f.ContainerPort = asked
		if len(declared) > 0 && !slices.Contains(declared, asked) {
			if f.ContainerPort = declared[0]; len(declared) > 1 && !s.guessed[f.LocalPort] {
				s.guessed[f.LocalPort] = true
				log.Warnf("The pod declares the ports %v but not %d, so that port is forwarded to the first. Write '%d:PORT' to choose.", declared, asked, asked)
			}
		}
	}
	name := tiltv1.PortForwardName(discovery.Name, cmp.Or(spec.PodName, "waiting"))
	return &tiltv1.PortForward{ObjectMeta: childMeta(discovery, name), Spec: spec}
}

// withMostPorts keeps the pods that declare the most of the forwarded ports. Pods that are
// not running count, so that a forward waits for the right pod and does not go to its neighbour.
func withMostPorts(pods []kube.Pod, forwards []tiltv1.Forward) []kube.Pod {
	var best []kube.Pod
	most := 0
	for _, pod := range pods {
		declared, score := declaredPorts(pod), 0
		for _, f := range forwards {
			if f.Service == "" && slices.Contains(declared, cmp.Or(f.ContainerPort, f.DeclaredPort, f.LocalPort)) {
				score += 2
			} else if f.ContainerPort == 0 && len(declared) > 0 {
				score++
			}
		}
		if score > most {
			best, most = nil, score
		}
		if score == most {
			best = append(best, pod)
		}
	}
	return best
}

func declaredPorts(pod kube.Pod) (ports []int32) {
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range c.Ports {
			ports = append(ports, port.ContainerPort)
		}
	}
	return ports
}
