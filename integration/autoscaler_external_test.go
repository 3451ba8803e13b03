package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/integration/harness"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	"github.com/joust-dev/joust/pkg/cloudprovider"
	pb "github.com/joust-dev/joust/pkg/cloudprovider/externalgrpc"
)

// outsider stands in for cluster-autoscaler, and knows only the cloud-config file. It sizes the pool "special".
type outsider struct {
	pb.CloudProviderClient
	t      testing.TB
	config cloudprovider.CloudConfig
}

// answer makes a call that must succeed.
func answer[Request, Reply any](o *outsider, method func(context.Context, Request, ...grpc.CallOption) (Reply, error), req Request) Reply {
	o.t.Helper()
	reply, err := method(o.t.Context(), req)
	o.must(err)
	return reply
}

func codeOf[Reply any](_ Reply, err error) codes.Code { return status.Code(err) }

func (o *outsider) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *outsider) same(what string, got, want any) {
	o.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		o.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (o *outsider) read(path string) []byte {
	text, err := os.ReadFile(path)
	o.must(err)
	return text
}

func (o *outsider) load(path string) (config cloudprovider.CloudConfig) {
	o.must(yaml.UnmarshalStrict(o.read(path), &config))
	return config
}

// identity trusts the daemon, and shows the certificate of holder if that has one.
func (o *outsider) identity(holder cloudprovider.CloudConfig) credentials.TransportCredentials {
	own := &tls.Config{RootCAs: x509.NewCertPool()}
	own.RootCAs.AppendCertsFromPEM(o.read(o.config.CACert))
	if holder.Cert != "" {
		pair, err := tls.LoadX509KeyPair(holder.Cert, holder.Key)
		o.must(err)
		own.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return credentials.NewTLS(own)
}

func (o *outsider) dial(with credentials.TransportCredentials) pb.CloudProviderClient {
	conn, err := grpc.NewClient(o.config.Address, grpc.WithTransportCredentials(with))
	o.must(err)
	o.t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCloudProviderClient(conn)
}

func (o *outsider) instances() []*pb.Instance {
	return answer(o, o.NodeGroupNodes, &pb.NodeGroupNodesRequest{Id: "special"}).Instances
}

// state is the target, then the state of each instance that is not being deleted.
func (o *outsider) state() string {
	text := fmt.Sprint(answer(o, o.NodeGroupTargetSize, &pb.NodeGroupTargetSizeRequest{Id: "special"}).TargetSize)
	for _, in := range o.instances() {
		if state := in.Status.InstanceState; in.Status.ErrorInfo != nil && state == pb.InstanceStatus_instanceCreating {
			text += " Failed"
		} else if state != pb.InstanceStatus_instanceDeleting {
			text += " " + strings.TrimPrefix(state.String(), "instance")
		}
	}
	return text
}

func (o *outsider) awaitState(want string) {
	o.t.Helper()
	harness.Eventually(o.t, "the group to be "+want, func() bool { return o.state() == want })
}

func (o *outsider) grow(group string, n int32) codes.Code {
	return codeOf(o.NodeGroupIncreaseSize(o.t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: n}))
}

func (o *outsider) cancel(n int32) codes.Code {
	return codeOf(o.NodeGroupDecreaseTargetSize(o.t.Context(), &pb.NodeGroupDecreaseTargetSizeRequest{Id: "special", Delta: n}))
}

func (o *outsider) remove(group string, providerIDs ...string) codes.Code {
	req := &pb.NodeGroupDeleteNodesRequest{Id: group}
	for _, id := range providerIDs {
		req.Nodes = append(req.Nodes, &pb.ExternalGrpcNode{ProviderID: id})
	}
	return codeOf(o.NodeGroupDeleteNodes(o.t.Context(), req))
}

func (s *scaled) awaitListener() string {
	s.AwaitCluster("auto", "to serve an external autoscaler", func(status *joustv1.LocalClusterStatus) bool {
		return status.Autoscaling != nil && status.Autoscaling.CloudConfig != ""
	})
	return strings.TrimSpace(s.Run("cluster", "cloud-config", "auto"))
}

func (s *scaled) servesAnExternalAutoscaler() {
	if r := s.Try("cluster", "cloud-config", "auto"); r.Code == 0 || !strings.Contains(r.Stderr, "autoscaler='external'") {
		s.T.Errorf("with the built-in autoscaler, cloud-config gave %+v", r)
	}
	s.mode, s.most = joustv1.AutoscalerExternal, 3
	s.describe()
	s.Live("auto")
	s.awaitWhy("auto", "NoStartupTime: the pool special")
	o := &outsider{t: s.T}
	o.config = o.load(s.awaitListener())
	own := o.identity(o.config)
	o.CloudProviderClient = o.dial(own)
	s.awaitSizes(0, 0)

	o.refusesStrangers()
	template := o.answersQuestions()
	nodes := s.growsOnRequest(o)
	delete(nodes[0].Labels, corev1.LabelHostname)
	delete(template.Labels, corev1.LabelHostname)
	o.same("the template's labels", template.Labels, nodes[0].Labels)
	o.same("the template's taints", template.Spec.Taints, nodes[0].Spec.Taints)
	o.same("the template's allocatable", template.Status.Allocatable, nodes[0].Status.Allocatable)

	first, second := nodes[0].Spec.ProviderID, nodes[1].Spec.ProviderID
	o.same("a node's group", answer(o, o.NodeGroupForNode, &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{ProviderID: first}}).NodeGroup.Id, "special")
	o.same("an unknown group", o.grow("nope", 1), codes.NotFound)
	o.same("past a bound", []codes.Code{o.grow("special", 2), o.cancel(-1)}, slices.Repeat([]codes.Code{codes.FailedPrecondition}, 2))
	o.same("a wrong sign or a foreign node",
		[]codes.Code{o.grow("special", -1), o.cancel(1), o.remove("work", first), o.remove("special", first, "joust://auto/control/auto-control-1")},
		slices.Repeat([]codes.Code{codes.InvalidArgument}, 4))
	o.same("after bad requests", o.state(), "2 Running Running")

	// The client keeps the certificate that it has read.
	s.most = 4
	s.describe()
	s.Live("auto")
	o.same("the new maximum", answer(o, o.NodeGroups, &pb.NodeGroupsRequest{}).NodeGroups[0].MaxSize, int32(4))
	o.same("after a reload", o.state(), "2 Running Running")
	s.Daemon().Stop(os.Kill)
	s.Up().AwaitOutput("Autoscaler: serving")
	after := o.load(s.awaitListener())
	if strings.Contains(s.Daemon().Output(), "another program has taken its port") {
		o.config.Address = after.Address
	}
	o.same("the cloud-config after a crash", after, o.config)
	o.CloudProviderClient = o.dial(own)
	o.same("after a crash", o.state(), "2 Running Running")

	o.same("a deletion", o.remove("special", first), codes.OK)
	o.same("after a deletion", o.state(), "1 Running")
	o.remove("special", first) // Its code depends on whether the node has gone yet.
	s.AwaitNodes("auto", "auto-control-1", nodes[1].Name)
	o.same("what is left", []string{o.state(), o.instances()[0].Id}, []string{"1 Running", second})
	s.awaitWhy("auto", "The external autoscaler asked to remove "+nodes[0].Name+". The pool special goes from 2 to 1.")
}

func (o *outsider) refusesStrangers() {
	other, err := cloudprovider.Listen(o.t.TempDir(), nil)
	o.must(err)
	ended, end := context.WithCancel(o.t.Context())
	end()
	o.must(other.Serve(ended))
	for name, with := range map[string]credentials.TransportCredentials{
		"plaintext": insecure.NewCredentials(), "no certificate": o.identity(cloudprovider.CloudConfig{}), "another's certificate": o.identity(o.load(other.ConfigPath)),
	} {
		o.same(name, codeOf(o.dial(with).NodeGroups(o.t.Context(), &pb.NodeGroupsRequest{})), codes.Unavailable)
	}
}

// answersQuestions calls the methods that change nothing, in both schemas, while the pool is empty. It returns the template.
func (o *outsider) answersQuestions() (template corev1.Node) {
	answer(o, o.Refresh, &pb.RefreshRequest{})
	answer(o, o.Cleanup, &pb.CleanupRequest{})
	var groups []string
	for _, g := range answer(o, o.NodeGroups, &pb.NodeGroupsRequest{}).NodeGroups {
		groups = append(groups, fmt.Sprintln(g.Id, g.MinSize, g.MaxSize))
	}
	o.same("the groups", groups, []string{"special 0 3\n", "work 0 3\n"})
	o.same("the control node's group", answer(o, o.NodeGroupForNode, &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: "auto-control-1"}}).NodeGroup.Id, "")
	o.same("the GPU label", answer(o, o.GPULabel, &pb.GPULabelRequest{}).Label, "joust.dev/gpu")
	o.same("the GPU types", len(answer(o, o.GetAvailableGPUTypes, &pb.GetAvailableGPUTypesRequest{}).GpuTypes), 0)

	encoded := answer(o, o.NodeGroupTemplateNodeInfo, &pb.NodeGroupTemplateNodeInfoRequest{Id: "special"})
	o.must(template.Unmarshal(encoded.NodeBytes))
	o.same("the old schema's template", encoded.NodeInfo, encoded.NodeBytes)
	options := answer(o, o.NodeGroupGetOptions, &pb.NodeGroupAutoscalingOptionsRequest{Id: "special", Defaults: &pb.NodeGroupAutoscalingOptions{}}).NodeGroupAutoscalingOptions
	o.same("the idle time", []time.Duration{options.ScaleDownUnneededDuration.AsDuration(), time.Duration(options.ScaleDownUnneededTime.Duration)}, []time.Duration{time.Second, time.Second})

	start, end, node := &timestamppb.Timestamp{}, &timestamppb.Timestamp{Seconds: 7200}, &pb.ExternalGrpcNode{Labels: template.Labels}
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("4Gi")}}
	pod, err := (&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: requests}}}}).Marshal()
	o.must(err)
	o.same("the prices", []float64{
		answer(o, o.PricingNodePrice, &pb.PricingNodePriceRequest{Node: node, StartTime: start, EndTime: end}).Price,
		answer(o, o.PricingNodePrice, &pb.PricingNodePriceRequest{Node: node, StartTimestamp: start, EndTimestamp: end}).Price,
		answer(o, o.PricingPodPrice, &pb.PricingPodPriceRequest{Pod: pod, StartTime: start, EndTime: end}).Price,
		answer(o, o.PricingPodPrice, &pb.PricingPodPriceRequest{PodBytes: pod, StartTimestamp: start, EndTimestamp: end}).Price,
	}, []float64{2, 2, 6, 6})
	return template
}

// growsOnRequest leaves two running nodes, and returns them.
func (s *scaled) growsOnRequest(o *outsider) []corev1.Node {
	s.Write("gates/kubelet.fail", "")
	o.same("an increase", o.grow("special", 1), codes.OK)
	o.awaitState("1 Failed")
	o.same("deleting the failed instance", o.remove("special", o.instances()[0].Id), codes.OK)
	s.awaitSizes(0, 0)
	s.Remove("gates/kubelet.fail")

	s.Write("gates/kubelet.hold", "")
	var calls sync.WaitGroup
	var granted atomic.Int32
	for range 10 {
		calls.Go(func() {
			if o.grow("special", 1) == codes.OK {
				granted.Add(1)
			}
		})
	}
	calls.Wait()
	o.same("concurrent increases", fmt.Sprint(granted.Load(), ": ", o.state()), "3: 3 Creating Creating Creating")
	o.same("a decrease", o.cancel(-1), codes.OK)
	o.same("after a decrease", o.state(), "2 Creating Creating")
	s.Remove("gates/kubelet.hold")
	s.awaitSizes(0, 2)
	o.same("once they have joined", o.state(), "2 Running Running")

	var nodes corev1.NodeList
	harness.Eventually(s.T, "two nodes with only the pool's taint", func() bool {
		nodes = corev1.NodeList{}
		o.must(json.Unmarshal([]byte(s.In("auto").Kubectl("get", "nodes", "-l", joustv1.LabelNodePool+"=special", "-o", "json")), &nodes))
		return len(nodes.Items) == 2 && len(nodes.Items[0].Spec.Taints) == 1
	})
	for _, node := range nodes.Items {
		if !slices.ContainsFunc(o.instances(), func(in *pb.Instance) bool { return in.Id == node.Spec.ProviderID }) {
			s.T.Fatalf("%s has the providerID %q, which is not among %v", node.Name, node.Spec.ProviderID, o.instances())
		}
	}
	return nodes.Items
}
