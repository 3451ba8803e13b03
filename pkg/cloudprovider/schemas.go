package cloudprovider

// The methods here differ between releases of the client. They read the new fields, else the old, and write both.

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/joust-dev/joust/pkg/cloudprovider/externalgrpc"
)

// cluster-autoscaler's own defaults, for a request that leaves them out. Zero would make every new node late.
const (
	defaultUnneeded  = 10 * time.Minute
	defaultUnready   = 20 * time.Minute
	defaultProvision = 15 * time.Minute
)

func (s *server) NodeGroupTemplateNodeInfo(ctx context.Context, req *pb.NodeGroupTemplateNodeInfoRequest) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	g, err := s.group(ctx, req.Id)
	if err != nil {
		return nil, err
	}
	if g.Template == nil {
		return nil, status.Errorf(codes.Unimplemented, "%s has no template", g.ID)
	}
	node, err := g.Template.Marshal()
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: node, NodeBytes: node}, err
}

func (s *server) NodeGroupGetOptions(ctx context.Context, req *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	g, err := s.group(ctx, req.Id)
	switch {
	case err != nil:
		return nil, err
	case g.Options == Options{}:
		// Any reply would zero the client's options that have no field on the wire.
		return nil, status.Errorf(codes.Unimplemented, "%s has no options of its own", g.ID)
	case req.Defaults == nil:
		return nil, missing("defaults")
	}
	o := proto.CloneOf(req.Defaults)
	if share := g.Options.ScaleDownUtilization; share != nil {
		o.ScaleDownUtilizationThreshold = *share
	}
	if after := g.Options.ScaleDownAfter; after != nil {
		o.ScaleDownUnneededDuration = durationpb.New(*after)
	}
	o.ScaleDownUnneededDuration, o.ScaleDownUnneededTime = inBothForms(o.ScaleDownUnneededDuration, o.ScaleDownUnneededTime, defaultUnneeded)
	o.ScaleDownUnreadyDuration, o.ScaleDownUnreadyTime = inBothForms(o.ScaleDownUnreadyDuration, o.ScaleDownUnreadyTime, defaultUnready)
	o.MaxNodeProvisionDuration, o.MaxNodeProvisionTime = inBothForms(o.MaxNodeProvisionDuration, o.MaxNodeProvisionTime, defaultProvision)
	return &pb.NodeGroupAutoscalingOptionsResponse{NodeGroupAutoscalingOptions: o}, nil
}

func inBothForms(current *durationpb.Duration, old *pb.MetaDuration, d time.Duration) (*durationpb.Duration, *pb.MetaDuration) {
	if current != nil {
		d = current.AsDuration()
	} else if old != nil {
		d = time.Duration(old.Duration)
	}
	return durationpb.New(d), &pb.MetaDuration{Duration: int64(d)}
}

func (s *server) pricing(start, end *timestamppb.Timestamp) (Pricer, time.Duration, error) {
	pricer, ok := s.provider.(Pricer)
	switch {
	case !ok:
		return nil, 0, status.Error(codes.Unimplemented, "this provider has no prices")
	case start == nil || end == nil:
		return nil, 0, missing("the start or the end of the period")
	case end.AsTime().Before(start.AsTime()):
		return nil, 0, status.Error(codes.InvalidArgument, "the period ends before it starts")
	}
	return pricer, end.AsTime().Sub(start.AsTime()), nil
}

func (s *server) PricingNodePrice(ctx context.Context, req *pb.PricingNodePriceRequest) (*pb.PricingNodePriceResponse, error) {
	pricer, period, err := s.pricing(cmp.Or(req.StartTimestamp, req.StartTime), cmp.Or(req.EndTimestamp, req.EndTime))
	if err != nil {
		return nil, err
	}
	if req.Node == nil {
		return nil, missing("node")
	}
	price, err := pricer.NodePrice(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: req.Node.Name, Labels: req.Node.Labels, Annotations: req.Node.Annotations},
		Spec:       corev1.NodeSpec{ProviderID: req.Node.ProviderID},
	}, period)
	return &pb.PricingNodePriceResponse{Price: price}, coded(err)
}

func (s *server) PricingPodPrice(ctx context.Context, req *pb.PricingPodPriceRequest) (*pb.PricingPodPriceResponse, error) {
	pricer, period, err := s.pricing(cmp.Or(req.StartTimestamp, req.StartTime), cmp.Or(req.EndTimestamp, req.EndTime))
	if err != nil {
		return nil, err
	}
	encoded := req.PodBytes
	if len(encoded) == 0 {
		encoded = req.Pod
	}
	if len(encoded) == 0 {
		return nil, missing("pod")
	}
	var pod corev1.Pod
	if err := pod.Unmarshal(encoded); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "the pod cannot be decoded: %v", err)
	}
	price, err := pricer.PodPrice(ctx, &pod, period)
	return &pb.PricingPodPriceResponse{Price: price}, coded(err)
}
