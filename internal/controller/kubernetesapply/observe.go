package kubernetesapply

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// observed holds the fields that matter of a Job, a Service or a workload.
type observed struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int32               `json:"replicas"`
		Ports    []corev1.ServicePort `json:"ports"`
	} `json:"spec"`
	Status struct {
		Conditions   []batchv1.JobCondition    `json:"conditions"`
		LoadBalancer corev1.LoadBalancerStatus `json:"loadBalancer"`
	} `json:"status"`
}

// subject is an applied object whose later state shows in the status.
type subject struct {
	applied *manifest.Object
	latest  *observed
}

// observation is the part of a status that changes between deploys.
type observation struct {
	subjects []*subject
	// countsPods is false when pods are found by selectors alone.
	countsPods bool
}

func newObservation(d *deployment) *observation {
	o := &observation{countsPods: d.apply.Spec.DiscoveryStrategy != tiltv1.KubernetesDiscoveryStrategySelectorsOnly}
	for _, applied := range d.objects {
		serviceType, _, _ := unstructured.NestedString(applied.Object, "spec", "type")
		if applied.HasPodTemplate() && !applied.Is("batch", "CronJob") || applied.Is("", "Service") && serviceType == "LoadBalancer" {
			s := &subject{applied, &observed{}}
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, s.latest) // built-in kinds have these shapes
			o.subjects = append(o.subjects, s)
		}
	}
	return o
}

func (o *observation) describe(status *tiltv1.KubernetesApplyStatus) {
	status.WantedPods, status.LoadBalancerURLs, status.Conditions = 0, nil, nil
	var jobs, complete int
	var completeAt metav1.Time
	for _, s := range o.subjects {
		switch {
		case s.applied.Is("batch", "Job"):
			jobs++
			if c := s.jobCondition(batchv1.JobComplete); c != nil {
				complete, completeAt = complete+1, c.LastTransitionTime
			} else if c := s.jobCondition(batchv1.JobFailed); c != nil && status.Conditions == nil {
				status.Conditions = []metav1.Condition{{
					Type: tiltv1.ApplyConditionJobFailed, Status: metav1.ConditionTrue, LastTransitionTime: c.LastTransitionTime,
					Reason: c.Reason, Message: fmt.Sprintf("%s failed: %s", s.applied, cmp.Or(c.Message, c.Reason)),
				}}
			}
		case s.applied.Is("", "Service"):
			status.LoadBalancerURLs = append(status.LoadBalancerURLs, s.urls()...)
		case !o.countsPods:
		case s.latest.Spec.Replicas != nil:
			status.WantedPods += *s.latest.Spec.Replicas
		default:
			status.WantedPods += s.applied.WantedPods()
		}
	}
	if jobs > 0 && complete == jobs {
		status.Conditions = []metav1.Condition{{
			Type: tiltv1.ApplyConditionJobComplete, Status: metav1.ConditionTrue, LastTransitionTime: completeAt, Reason: "Completed",
		}}
	}
}

func (s *subject) jobCondition(wanted batchv1.JobConditionType) *batchv1.JobCondition {
	conditions := s.latest.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c batchv1.JobCondition) bool {
		return c.Type == wanted && c.Status == corev1.ConditionTrue
	}); i >= 0 {
		return &conditions[i]
	}
	return nil
}

func (s *subject) urls() (urls []string) {
	for _, ingress := range s.latest.Status.LoadBalancer.Ingress {
		for _, port := range s.latest.Spec.Ports {
			if port.Protocol != corev1.ProtocolTCP {
				continue
			}
			scheme := "http"
			if port.Port == 443 || strings.HasPrefix(port.Name, "https") {
				scheme = "https"
			}
			urls = append(urls, scheme+"://"+net.JoinHostPort(cmp.Or(ingress.Hostname, ingress.IP), strconv.Itoa(int(port.Port)))+"/")
		}
	}
	return urls
}

// accept takes a watch's view of the object, unless that is older than what is known.
func (s *subject) accept(seen *observed) {
	finished := s.jobCondition(batchv1.JobComplete) != nil || s.jobCondition(batchv1.JobFailed) != nil
	if seen != nil && seen.UID == s.latest.UID && seen.Generation >= s.latest.Generation && !finished {
		s.latest = seen
	}
}

// observe follows Jobs, load balancers and replica counts until the next deploy.
func (c *Controller) observe(ctx context.Context, apply *tiltv1.KubernetesApply) {
	d, applied := c.deploymentOf(apply.Name), apply.Status.LastApplyTime
	if d == nil || applied.IsZero() {
		return
	}
	c.observers.Ensure(ctx, apply.Name, applied.UnixNano(), c.env.SpanFor(apply), func(ctx context.Context) {
		o, changed := newObservation(d), make(chan struct{}, 1)
		watches := map[*subject]*kube.ObjectWatch[observed]{}
		for _, s := range o.subjects {
			if !s.applied.Is("", "Pod") && !s.applied.Is("apps", "DaemonSet") {
				watches[s] = kube.WatchObject[observed](c.clusters.Client(d.apply.Spec.Cluster), kube.RefOf(s.applied), changed)
				defer watches[s].Close()
			}
		}
		for len(watches) > 0 {
			for s, watch := range watches {
				s.accept(watch.Get())
			}
			if c.deploymentOf(apply.Name) != d {
				return
			}
			store.SetStatus(c.env.Store, apply, func(latest *tiltv1.KubernetesApply) {
				if latest.Status.LastApplyTime.Equal(&applied) {
					o.describe(&latest.Status)
				}
			})
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
		}
	})
}
