package node

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

// maxPods is a node's limit, which its range of addresses has room for.
const maxPods = 110

// Capacity is the most that a node can have. It is 0 where that cannot be told, as when the engine does not answer.
func Capacity(ctx context.Context, cluster Cluster) (milliCPU, memory int64) {
	if cluster.Driver != DriverDocker {
		return box.ThisMachine(cluster.Dir).Allocatable(box.Node{})
	}
	if s, err := Open(cluster); err == nil && s.current().Machine.Memory > 0 {
		return s.current().Machine.Allocatable(box.Node{})
	}
	info, _ := engineInfo(ctx, newEngine(cluster.Env))
	return 1000 * int64(info.NCPU), info.MemTotal
}

func (n Node) size() box.Node { return box.Node{MilliCPU: n.MilliCPU, Memory: n.Memory} }

// Template returns the Node that n will be once it is ready and has all of its labels. It answers
// from what the hub found when it started: before the first StartHub it can only guess at this machine.
func (s *Site) Template(n Node) *corev1.Node {
	machine := s.current().Machine
	if machine.Memory == 0 {
		machine = box.ThisMachine(s.Dir)
	}
	bytes := func(count int64) resource.Quantity { return *resource.NewQuantity(count, resource.BinarySI) }
	amounts := func(milliCPU, memory int64) corev1.ResourceList {
		list := corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), corev1.ResourceMemory: bytes(memory),
			corev1.ResourcePods: *resource.NewQuantity(maxPods, resource.DecimalSI), corev1.ResourceEphemeralStorage: bytes(machine.Disk),
		}
		for page, size := range machine.HugePages {
			list[corev1.ResourceName(corev1.ResourceHugePagesPrefix+new(bytes(page)).String())] = bytes(size)
		}
		return list
	}
	labels := map[string]string{
		corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: machine.Architecture,
		"beta." + corev1.LabelOSStable: "linux", "beta." + corev1.LabelArchStable: machine.Architecture,
	}
	maps.Copy(labels, n.Labels)
	return &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: n.ProviderID, Taints: slices.Clone(n.Taints)},
		Status: corev1.NodeStatus{
			Capacity: amounts(machine.MilliCPU, machine.Memory), Allocatable: amounts(machine.Allocatable(n.size())),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			NodeInfo:   corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: machine.Architecture},
		},
	}
}
