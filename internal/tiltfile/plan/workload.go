package plan

import (
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Workloads is what workload() and workload_yaml() declared.
type Workloads struct {
	All        []*Workload
	Secrets    []*joustv1.Secret
	GVCEnv     map[string][]joustv1.WorkloadEnvVar
	VolumeSets []joustv1.VolumeSet
}

// Workload is a valid Workload and the options of its resource.
type Workload struct {
	Resource
	Object  *joustv1.Workload
	Paths   []string
	Ignores []tiltv1.IgnoreDef
}

// Find returns the workload of that name, or nil.
func (ws *Workloads) Find(name string) *Workload {
	for _, w := range ws.All {
		if w.Name == name {
			return w
		}
	}
	return nil
}
