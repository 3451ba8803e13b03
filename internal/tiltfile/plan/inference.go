package plan

import "github.com/joust-dev/joust/pkg/apis"

// Inference is what the builtins that serve models declared.
type Inference struct {
	Objects []*InferenceObject
	// IsInstalled reports whether a command can run as a process. HasCluster reports whether there is a kube context.
	IsInstalled func(command []string) bool
	HasCluster  func() bool
}

// InferenceObject is a valid OpenModel, BackendRuntime, Playground or Service. The last two are resources.
type InferenceObject struct {
	Resource
	Object apis.Object
	// InferRuntime marks a Playground whose runtime depends on its model.
	InferRuntime bool
}
