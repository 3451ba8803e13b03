package workload

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/manifest"
	model "github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// everyField sets each field of a spec, but those of its options.
const everyField = `
type: stateful
gvc: g
location: here
backend: process
cluster: x
identityLink: x
supportDynamicTags: true
endpointPort: 1
podTemplate: {spec: {hostname: x}}
gvcEnv: [{name: G, value: x}]
volumeSets: [{name: v, initialCapacity: 3}]
containers:
- {name: main, image: x, command: x, args: [x], workingDir: /x, inheritEnv: true, env: [{name: A, value: x}], imageMap: x,
   ports: [{number: 80, protocol: grpc}], cpu: 2, memory: 2, minCpu: 1, minMemory: 1, gpu: {nvidia: {model: t4, quantity: 2}},
   readinessProbe: {httpGet: {path: /x, port: 81, scheme: HTTPS, httpHeaders: [{name: A, value: x}]},
     initialDelaySeconds: 2, periodSeconds: 2, timeoutSeconds: 2, successThreshold: 2, failureThreshold: 2},
   livenessProbe: {exec: {command: [x]}}, startupProbe: {grpc: {port: 82}},
   lifecycle: {postStart: {exec: {command: [x]}}, preStop: {exec: {command: [x]}}},
   metrics: {port: 83, path: /x, dropMetrics: [x]}, volumes: [{uri: 'cpln://volumeset/v', path: /v, recoveryPolicy: recycle}]}
- {name: side, image: x, port: 84, local: {command: [x], dir: /x}, livenessProbe: {tcpSocket: {port: 85}}, gpu: {custom: {resource: x, runtimeClass: x, quantity: 2}}}
rolloutOptions: {minReadySeconds: 1, maxSurgeReplicas: 2, maxUnavailableReplicas: 2, scalingPolicy: Parallel, terminationGracePeriodSeconds: 2}
securityOptions: {runAsUser: 2, filesystemGroupId: 2}
extras: {affinity: {nodeAffinity: {}}, tolerations: [{key: x}], topologySpreadConstraints: [{maxSkew: 1}]}
sidecar: {envoy: {accessLog: [{}], clusters: [{}], excludedExternalAuth: [{}], excludedRateLimit: [{}], http: [{}], network: [{}], volumes: [{}]}}
config: {scheduling: {fingerprint: x, version: 1}, thinProvision: 1, podZoneMap: {}, locationPodZoneMap: {}, proxy: {minCpu: 1}, subsets: {enabled: true}}
requestRetryPolicy: {attempts: 5, retryOn: reset}
loadBalancer:
  replicaDirect: true
  direct: {enabled: true, ipSet: x, ports: [{externalPort: 2, protocol: UDP, containerPort: 86, scheme: ws}]}
  geoLocation: {enabled: true, headers: {asn: A, city: B, country: C, region: D}, table: [{cidr: 10.0.0.0/8, asn: x, city: x, country: x, region: x}]}
firewallConfig:
  external: {inboundAllowCIDR: [10.0.0.1], inboundBlockedCIDR: [10.0.0.2], outboundAllowCIDR: [10.0.0.3], outboundBlockedCIDR: [10.0.0.4],
    outboundAllowHostname: [x], outboundAllowPort: [{number: 80, protocol: https}],
    http: {inboundHeaderFilter: [{key: A, allowedValues: [x]}, {key: B, blockedValues: [x]}]}}
  internal: {inboundAllowType: workload-list, inboundAllowWorkload: [//workload/caller]}
localOptions: [{location: elsewhere}]
defaultOptions: {timeoutSeconds: 2, debug: true, capacityAI: true, capacityAIUpdateMinutes: 2, spot: true, multiZone: {enabled: true},
  autoscaling: {metric: latency, target: 2, metricPercentile: p99, minScale: 2, maxScale: 3, scaleToZeroDelay: 2, maxConcurrency: 2, keda: {}}}
`

// otherFields has those that everyField rules out.
var otherFields = []string{
	`{type: cron, containers: [{image: x, command: x}], job: {schedule: '@daily', concurrencyPolicy: Allow, historyLimit: 2, restartPolicy: OnFailure, activeDeadlineSeconds: 2}}`,
	`{containers: [{image: x, local: {command: [x], fixedPorts: true}}], defaultOptions: {suspend: true, autoscaling: {multi: [{metric: rps, target: 2}]}}}`,
}

// meaning is all that the controller derives from a spec, and the fields that it warns of.
func meaning(t *testing.T, spec joustv1.WorkloadSpec) (effects string, warned []string) {
	w := &joustv1.Workload{ObjectMeta: metav1.ObjectMeta{Name: "w"}, Spec: spec}
	if problem := model.Check(w); problem != nil {
		return problem.Error(), nil
	}
	world := model.World{Workload: func(string) *joustv1.Workload { return nil }}
	for _, warning := range model.Warnings(w, world, func(string) bool { return true }) {
		warned = append(warned, warning.Field)
	}
	template, problem := model.NewTemplate(w, world)
	if problem != nil {
		return problem.Error(), warned
	}
	template.Digest = "" // it covers fields whether or not they do anything
	config, s := proxyConfig(w, nil), &w.Spec
	f := config.Firewall
	parts := []any{
		model.OptionsOf(s), model.InternalName(w), fmt.Sprint(wantedPorts(s, 1)), newScrapes(s, nil).endpoints, s.Job, s.ResolvedBackend(),
		config.Retry, config.ReplicaByHost, f.Allow, f.Block, f.Filters, f.Geo, model.Admits(s, s.GVC, "caller"),
	}
	if s.ResolvedBackend() == joustv1.BackendKubernetes {
		site := model.Site{RelayPort: func(model.Entrance) int32 { return 1 }}
		objects, _, err := template.Kubernetes(site, 1)
		if s.Job != nil {
			objects[0], err = template.Job(site, "run", "owner")
		}
		parts = append(parts, objects, err, s.SupportDynamicTags, s.Cluster)
	} else {
		for i := range s.Containers {
			c, p := s.Containers[i], template.Process(i, model.Placement{Exists: func(string) bool { return true }})
			// The container's supervisor reads these itself.
			parts = append(parts, c.Name, p.Args, p.Env, p.Dir, p.Mounts, c.ReadinessProbe, c.LivenessProbe, c.StartupProbe, c.Lifecycle)
		}
		parts = append(parts, s.RolloutOptions, model.HasFixedPorts(s))
	}
	text, err := json.Marshal(parts)
	if err != nil {
		t.Fatal(err)
	}
	return string(text), warned
}

// walk calls visit for each field below v that is set, and notes the fields of the types that it meets.
func walk(v reflect.Value, path string, used map[string]bool, visit func(leaf reflect.Value, path string)) {
	inner := v.Type()
	if inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
		inner = inner.Elem()
	}
	switch {
	case v.IsZero():
	case inner.Kind() != reflect.Struct || inner.PkgPath() != reflect.TypeFor[joustv1.Workload]().PkgPath():
		visit(v, path)
	case v.Kind() == reflect.Pointer:
		walk(v.Elem(), path, used, visit)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), fmt.Sprintf("%s[%d]", path, i), used, visit)
		}
	default:
		for field, value := range v.Fields() {
			key := inner.Name() + "." + field.Name
			used[key] = used[key] || !value.IsZero() || field.Anonymous
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			walk(value, strings.TrimSuffix(path+"."+name, "."), used, visit)
		}
	}
}

func TestEveryFieldHasAnEffectOrAWarning(t *testing.T) {
	used := map[string]bool{"WorkloadSpec.DisableSource": true} // read by reconcile
	for _, text := range append(otherFields, everyField) {
		for _, backend := range []joustv1.WorkloadBackend{joustv1.BackendProcess, joustv1.BackendKubernetes} {
			var spec joustv1.WorkloadSpec
			documents, err := manifest.Documents("fields", "---\n"+text)
			if err == nil {
				err = model.Patch(&spec, documents[0].Value)
			}
			spec.Backend = backend
			with, warned := meaning(t, apis.Clone(spec))
			if err != nil || !strings.HasPrefix(with, "[") {
				t.Fatal(err, with)
			}
			walk(reflect.ValueOf(&spec).Elem(), "spec", used, func(leaf reflect.Value, path string) {
				if path == "spec.backend" || slices.ContainsFunc(warned, func(field string) bool { return strings.HasPrefix(path, field) || strings.HasPrefix(field, path) }) {
					return
				}
				defer leaf.Set(reflect.ValueOf(leaf.Interface()))
				leaf.SetZero()
				if without, _ := meaning(t, apis.Clone(spec)); with == without {
					t.Errorf("%s: %s has no effect and no warning", backend, path)
				}
			})
		}
	}
	for field, isUsed := range used {
		if !isUsed {
			t.Errorf("no spec of this test sets %s", field)
		}
	}
}
