package cloudprovider_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/providertest"
	"github.com/joust-dev/joust/pkg/cloudprovider"
	pb "github.com/joust-dev/joust/pkg/cloudprovider/externalgrpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// serve returns what a client knows: the cloud-config file.
func serve(t *testing.T, dir string, provider cloudprovider.Provider) (config cloudprovider.CloudConfig, stop func()) {
	x := must(cloudprovider.Listen(dir, provider))
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { equal(t, x.Serve(ctx), nil) })
	stop = func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	equal(t, yaml.UnmarshalStrict(must(os.ReadFile(x.ConfigPath)), &config), nil)
	return config, stop
}

func secured(config cloudprovider.CloudConfig) credentials.TransportCredentials {
	own := &tls.Config{RootCAs: x509.NewCertPool()}
	own.RootCAs.AppendCertsFromPEM(must(os.ReadFile(config.CACert)))
	if config.Cert != "" {
		pair := must(tls.LoadX509KeyPair(config.Cert, config.Key))
		own.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return credentials.NewTLS(own)
}

func dial(t *testing.T, address string, with credentials.TransportCredentials) pb.CloudProviderClient {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(with)))
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewCloudProviderClient(conn)
}

// priced charges by the hour: a node for each letter of its pool's name, a pod for each container.
type priced struct{ cloudprovider.Provider }

func (priced) NodePrice(_ context.Context, node *corev1.Node, period time.Duration) (float64, error) {
	return period.Hours() * float64(len(node.Labels[providertest.LabelPool])), nil
}

func (priced) PodPrice(_ context.Context, pod *corev1.Pod, period time.Duration) (float64, error) {
	return period.Hours() * float64(len(pod.Spec.Containers)), nil
}

// connect serves "work" (1 to 4, with work-1 running and work-2 creating) and "big" (with big-3, and options).
func connect(t *testing.T) (pb.CloudProviderClient, *providertest.Ledger) {
	l := &providertest.Ledger{Pools: []cloudprovider.Group{providertest.Pool("work", 1, 4, 1), providertest.Pool("big", 0, 1, 4)}}
	_, _ = l.Grow(t.Context(), "work", 2), l.Grow(t.Context(), "big", 1)
	l.Pools[0].Instances[0].State = cloudprovider.Running
	l.Pools[1].Instances[0].Error = &cloudprovider.InstanceError{Message: "no memory", OutOfResources: true}
	l.Pools[1].Options.ScaleDownAfter = new(5 * time.Second)
	config, _ := serve(t, t.TempDir(), priced{l})
	return dial(t, config.Address, secured(config)), l
}

func byID(names ...string) (nodes []*pb.ExternalGrpcNode) {
	for _, name := range names {
		nodes = append(nodes, &pb.ExternalGrpcNode{ProviderID: "test://" + name})
	}
	return nodes
}

func TestGroupsOverTheWire(t *testing.T) {
	c, _ := connect(t)
	ctx := t.Context()
	state := func(target int32, want string) {
		t.Helper()
		equal(t, must(c.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: "work"})).TargetSize, target)
		var got []string
		for _, in := range must(c.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: "work"})).Instances {
			got = append(got, strings.TrimPrefix(in.Id, "test://work-")+strings.TrimPrefix(in.Status.InstanceState.String(), "instance"))
		}
		equal(t, strings.Join(got, " "), want)
	}
	all := must(c.NodeGroups(ctx, &pb.NodeGroupsRequest{})).NodeGroups
	equal(t, []string{all[0].Id, all[1].Id}, []string{"big", "work"})
	equal(t, []int32{all[1].MinSize, all[1].MaxSize}, []int32{1, 4})
	for want, node := range map[string]*pb.ExternalGrpcNode{"work": byID("work-2")[0], "big": {Name: "big-3"}, "": {Name: "control"}} {
		equal(t, must(c.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: node})).NodeGroup.Id, want)
	}
	equal(t, must(c.GPULabel(ctx, &pb.GPULabelRequest{})).Label, "joust.dev/gpu")
	equal(t, len(must(c.GetAvailableGPUTypes(ctx, &pb.GetAvailableGPUTypesRequest{})).GpuTypes), 0)
	failure := must(c.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: "big"})).Instances[0].Status.ErrorInfo
	equal(t, failure.ErrorCode != "" && failure.InstanceErrorClass == 1, true)

	must(c.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: "work", Delta: 2}))
	state(4, "1Running 2Creating 4Creating 5Creating")
	must(c.NodeGroupDecreaseTargetSize(ctx, &pb.NodeGroupDecreaseTargetSizeRequest{Id: "work", Delta: -1}))
	for range 2 {
		must(c.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: "work", Nodes: byID("work-1", "work-1")}))
		must(c.Refresh(ctx, &pb.RefreshRequest{}))
		must(c.Cleanup(ctx, &pb.CleanupRequest{}))
		state(2, "1Deleting 2Creating 4Creating")
	}
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { _, _ = c.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: "work", Delta: 1}) })
	}
	calls.Wait()
	state(4, "1Deleting 2Creating 4Creating 6Creating 7Creating")
}

func codeOf[T any](_ T, err error) codes.Code { return status.Code(err) }

func TestBadRequestsChangeNothing(t *testing.T) {
	c, l := connect(t)
	ctx, now := t.Context(), timestamppb.Now()
	before := must(l.Groups(ctx))
	grow := func(id string, n int32) codes.Code {
		return codeOf(c.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: n}))
	}
	shrink := func(n int32) codes.Code {
		return codeOf(c.NodeGroupDecreaseTargetSize(ctx, &pb.NodeGroupDecreaseTargetSizeRequest{Id: "work", Delta: n}))
	}
	remove := func(names ...string) codes.Code {
		return codeOf(c.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: "work", Nodes: byID(names...)}))
	}
	options := func(id string) codes.Code {
		return codeOf(c.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: id}))
	}
	for want, all := range map[codes.Code][]codes.Code{
		codes.NotFound:           {grow("nope", 1), options("nope"), codeOf(c.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: "nope"}))},
		codes.FailedPrecondition: {grow("work", 3), grow("work", math.MaxInt32), shrink(-2), remove("work-1", "work-2")},
		codes.Unimplemented:      {options("work")},
		codes.InvalidArgument: {
			grow("", 1), grow("work", 0), grow("work", -1), shrink(0), shrink(1), remove(), remove("work-1", "big-3"), options("big"),
			codeOf(c.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{})), codeOf(c.PricingNodePrice(ctx, &pb.PricingNodePriceRequest{})),
			codeOf(c.PricingPodPrice(ctx, &pb.PricingPodPriceRequest{StartTime: now, EndTime: now, Pod: []byte{0xff}})),
		},
	} {
		for i, got := range all {
			if got != want {
				t.Errorf("request %d of those that should get %s got %s", i, want, got)
			}
		}
	}
	equal(t, must(l.Groups(ctx)), before)
}

func TestAPanicFailsOneCall(t *testing.T) {
	config, _ := serve(t, t.TempDir(), priced{})
	c := dial(t, config.Address, secured(config))
	equal(t, codeOf(c.NodeGroups(t.Context(), &pb.NodeGroupsRequest{})), codes.Internal)
	equal(t, codeOf(c.Refresh(t.Context(), &pb.RefreshRequest{})), codes.OK)
}

// The old fields go through Kubernetes' own encoders, as they do in an old client.
func TestBothSchemas(t *testing.T) {
	c, _ := connect(t)
	ctx := t.Context()
	template := must(c.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: "big"}))
	var node corev1.Node
	equal(t, node.Unmarshal(template.NodeInfo), nil)
	equal(t, node.Status.Allocatable.Cpu().Value(), 4)
	equal(t, template.NodeBytes, template.NodeInfo)

	var start, end timestamppb.Timestamp
	equal(t, proto.Unmarshal(must((&metav1.Time{Time: time.Unix(1000, 0)}).Marshal()), &start), nil)
	equal(t, proto.Unmarshal(must((&metav1.Time{Time: time.Unix(1000, 0).Add(2 * time.Hour)}).Marshal()), &end), nil)
	made, encoded := &pb.ExternalGrpcNode{Labels: node.Labels}, must((&corev1.Pod{Spec: corev1.PodSpec{Containers: make([]corev1.Container, 5)}}).Marshal())
	equal(t, []float64{
		must(c.PricingNodePrice(ctx, &pb.PricingNodePriceRequest{Node: made, StartTime: &start, EndTime: &end})).Price,
		must(c.PricingNodePrice(ctx, &pb.PricingNodePriceRequest{Node: made, StartTimestamp: &start, EndTimestamp: &end})).Price,
		must(c.PricingPodPrice(ctx, &pb.PricingPodPriceRequest{Pod: encoded, StartTime: &start, EndTime: &end})).Price,
		must(c.PricingPodPrice(ctx, &pb.PricingPodPriceRequest{PodBytes: encoded, StartTimestamp: &start, EndTimestamp: &end})).Price,
	}, []float64{6, 6, 10, 10})

	for _, defaults := range []*pb.NodeGroupAutoscalingOptions{
		{ScaleDownUtilizationThreshold: 0.4, ScaleDownUnreadyTime: &pb.MetaDuration{Duration: int64(time.Minute)}},
		{ScaleDownUtilizationThreshold: 0.4, ScaleDownUnreadyDuration: durationpb.New(time.Minute)},
	} {
		o := must(c.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: "big", Defaults: defaults})).NodeGroupAutoscalingOptions
		want := []time.Duration{5 * time.Second, time.Minute, 15 * time.Minute}
		equal(t, []time.Duration{o.ScaleDownUnneededDuration.AsDuration(), o.ScaleDownUnreadyDuration.AsDuration(), o.MaxNodeProvisionDuration.AsDuration()}, want)
		for i, old := range []*pb.MetaDuration{o.ScaleDownUnneededTime, o.ScaleDownUnreadyTime, o.MaxNodeProvisionTime} {
			var d metav1.Duration
			equal(t, d.Unmarshal(must(proto.Marshal(old))), nil)
			equal(t, d.Duration, want[i])
		}
		equal(t, o.ScaleDownUtilizationThreshold, 0.4)
	}
}

func TestOnlyItsOwnClientIsServed(t *testing.T) {
	dir := t.TempDir()
	config, stop := serve(t, dir, &providertest.Ledger{})
	other, _ := serve(t, t.TempDir(), &providertest.Ledger{})
	other.CACert = config.CACert
	served := func(with credentials.TransportCredentials) bool {
		return codeOf(dial(t, config.Address, with).NodeGroups(t.Context(), &pb.NodeGroupsRequest{})) == codes.OK
	}
	own := secured(config)
	equal(t, []bool{served(own), served(insecure.NewCredentials()), served(secured(cloudprovider.CloudConfig{CACert: config.CACert})), served(secured(other))},
		[]bool{true, false, false, false})

	stop()
	// Another program may take the port while it is closed, so the test checks only that it is remembered.
	path := filepath.Join(dir, "endpoint.json")
	var stored struct{ Port int }
	equal(t, json.Unmarshal(must(os.ReadFile(path)), &stored), nil)
	equal(t, strings.HasSuffix(config.Address, ":"+strconv.Itoa(stored.Port)), true)
	config, _ = serve(t, dir, &providertest.Ledger{})
	equal(t, served(own), true)
	moved, _ := serve(t, dir, &providertest.Ledger{})
	equal(t, moved.Address != config.Address, true)

	equal(t, os.WriteFile(path, []byte(`{"format": 2}`), 0o600), nil)
	if _, err := cloudprovider.Listen(dir, &providertest.Ledger{}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format gave %v", err)
	}
}
