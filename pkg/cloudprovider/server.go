package cloudprovider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"

	pb "github.com/joust-dev/joust/pkg/cloudprovider/externalgrpc"
)

// The client's numbers for the causes of a failed instance.
const (
	classOutOfResources = 1
	classOther          = 99
)

type server struct {
	pb.UnimplementedCloudProviderServer
	provider Provider
	// changing makes each check and the change that it allows one step.
	changing sync.Mutex
}

// NewServer derives the whole service from p. It checks each change before p sees it, one at a time.
func NewServer(p Provider) pb.CloudProviderServer { return &server{provider: p} }

// coded gives err the gRPC code of its cause.
func coded(err error) error {
	switch {
	case errors.Is(err, ErrUnknownGroup):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, ErrOutOfBounds):
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return err
}

func missing(field string) error { return status.Errorf(codes.InvalidArgument, "%s is missing", field) }

func (s *server) group(ctx context.Context, id string) (*Group, error) {
	groups, err := s.provider.Groups(ctx)
	if err != nil {
		return nil, coded(err)
	}
	g, err := Find(groups, id)
	return g, coded(err)
}

func (s *server) change(ctx context.Context, id string, apply func(*Group) error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	g, err := s.group(ctx, id)
	if err != nil {
		return err
	}
	return coded(apply(g))
}

func describe(g *Group) *pb.NodeGroup {
	return &pb.NodeGroup{Id: g.ID, MinSize: int32(g.Min), MaxSize: int32(g.Max), Debug: fmt.Sprintf("%s (%d to %d nodes)", g.ID, g.Min, g.Max)}
}

func (s *server) NodeGroups(ctx context.Context, _ *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	groups, err := s.provider.Groups(ctx)
	reply := &pb.NodeGroupsResponse{}
	for i := range groups {
		reply.NodeGroups = append(reply.NodeGroups, describe(&groups[i]))
	}
	slices.SortFunc(reply.NodeGroups, func(a, b *pb.NodeGroup) int { return cmp.Compare(a.Id, b.Id) })
	return reply, coded(err)
}

func (s *server) NodeGroupForNode(ctx context.Context, req *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	if req.Node == nil {
		return nil, missing("node")
	}
	groups, err := s.provider.Groups(ctx)
	reply := &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}
	for i := range groups {
		if groups[i].Instance(req.Node.ProviderID, req.Node.Name) != nil {
			reply.NodeGroup = describe(&groups[i])
		}
	}
	return reply, coded(err)
}

func (s *server) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	if gpus, ok := s.provider.(GPUs); ok {
		return &pb.GPULabelResponse{Label: gpus.GPULabel()}, nil
	}
	return &pb.GPULabelResponse{Label: NoGPULabel}, nil
}

func (s *server) GetAvailableGPUTypes(context.Context, *pb.GetAvailableGPUTypesRequest) (*pb.GetAvailableGPUTypesResponse, error) {
	types := map[string]*anypb.Any{}
	if gpus, ok := s.provider.(GPUs); ok {
		for _, name := range gpus.GPUTypes() {
			types[name] = &anypb.Any{}
		}
	}
	return &pb.GetAvailableGPUTypesResponse{GpuTypes: types}, nil
}

func (s *server) Cleanup(ctx context.Context, _ *pb.CleanupRequest) (_ *pb.CleanupResponse, err error) {
	if cleaner, ok := s.provider.(Cleaner); ok {
		err = cleaner.Cleanup(ctx)
	}
	return &pb.CleanupResponse{}, coded(err)
}

func (s *server) Refresh(ctx context.Context, _ *pb.RefreshRequest) (_ *pb.RefreshResponse, err error) {
	if refresher, ok := s.provider.(Refresher); ok {
		err = refresher.Refresh(ctx)
	}
	return &pb.RefreshResponse{}, coded(err)
}

func (s *server) NodeGroupTargetSize(ctx context.Context, req *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	g, err := s.group(ctx, req.Id)
	if err != nil {
		return nil, err
	}
	return &pb.NodeGroupTargetSizeResponse{TargetSize: int32(g.Target)}, nil
}

func (s *server) NodeGroupIncreaseSize(ctx context.Context, req *pb.NodeGroupIncreaseSizeRequest) (*pb.NodeGroupIncreaseSizeResponse, error) {
	return &pb.NodeGroupIncreaseSizeResponse{}, s.change(ctx, req.Id, func(g *Group) error {
		if err := g.CheckGrow(int(req.Delta)); err != nil {
			return err
		}
		return s.provider.Grow(ctx, g.ID, int(req.Delta))
	})
}

func (s *server) NodeGroupDecreaseTargetSize(ctx context.Context, req *pb.NodeGroupDecreaseTargetSizeRequest) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, s.change(ctx, req.Id, func(g *Group) error {
		if err := g.CheckCancel(-int(req.Delta)); err != nil {
			return err
		}
		return s.provider.Cancel(ctx, g.ID, -int(req.Delta))
	})
}

func (s *server) NodeGroupDeleteNodes(ctx context.Context, req *pb.NodeGroupDeleteNodesRequest) (*pb.NodeGroupDeleteNodesResponse, error) {
	return &pb.NodeGroupDeleteNodesResponse{}, s.change(ctx, req.Id, func(g *Group) error {
		var ids []string
		for _, node := range req.Nodes {
			in := g.Instance(node.ProviderID, node.Name)
			if in == nil {
				return fmt.Errorf("%w: the node %q is not in %s", ErrInvalid, cmp.Or(node.ProviderID, node.Name), g.ID)
			}
			ids = append(ids, in.ID)
		}
		if len(ids) == 0 {
			return missing("nodes")
		}
		fresh, err := g.CheckRemove(ids)
		if len(fresh) == 0 {
			return err
		}
		return s.provider.Remove(ctx, g.ID, fresh)
	})
}

func (s *server) NodeGroupNodes(ctx context.Context, req *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	g, err := s.group(ctx, req.Id)
	if err != nil {
		return nil, err
	}
	reply := &pb.NodeGroupNodesResponse{}
	for _, in := range g.Instances {
		state := &pb.InstanceStatus{InstanceState: pb.InstanceStatus_InstanceState(in.State)}
		if failure := in.Error; failure != nil {
			// The client drops an error that has no code.
			state.ErrorInfo = &pb.InstanceErrorInfo{ErrorCode: cmp.Or(failure.Code, "Failed"), ErrorMessage: failure.Message, InstanceErrorClass: classOther}
			if failure.OutOfResources {
				state.ErrorInfo.InstanceErrorClass = classOutOfResources
			}
		}
		reply.Instances = append(reply.Instances, &pb.Instance{Id: in.ID, Status: state})
	}
	return reply, nil
}
