package box

// Machine is what a kubelet finds that it runs on. All boxes of a cluster find the same.
type Machine struct {
	Architecture string `json:"architecture"`
	MilliCPU     int64  `json:"milliCPU"`
	Memory       int64  `json:"memory"`
	Disk         int64  `json:"disk"`
	// HugePages maps a size of page to the bytes of Memory that are set aside in such pages.
	HugePages map[int64]int64 `json:"hugePages,omitempty"`
}

// Allocatable is what the pods of a node may ask for: its size, as far as the machine is known to have it.
func (m Machine) Allocatable(n Node) (milliCPU, memory int64) {
	within := func(want, have int64) int64 {
		if want == 0 || have > 0 && want > have {
			return have
		}
		return want
	}
	ordinary := m.Memory
	for _, size := range m.HugePages {
		ordinary -= size
	}
	return within(n.MilliCPU, m.MilliCPU), within(n.Memory, ordinary)
}
