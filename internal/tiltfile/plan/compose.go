package plan

import (
	"github.com/joust-dev/joust/internal/imageref"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// ComposeProject is what the docker_compose calls for one project add up to.
type ComposeProject struct {
	// Key is the project_name given, or else the name of the first file's folder.
	Key      string
	Spec     tiltv1.DockerComposeProject
	Services []*ComposeService
}

// ComposeService is one service, and so one resource.
type ComposeService struct {
	Resource
	// Spec lacks its project, ImageMaps and disable source.
	Spec tiltv1.DockerComposeServiceSpec
	// After names the services of its depends_on.
	After []string
	// Mounts are the files of this machine that its containers see as they change.
	Mounts []tiltv1.IgnoreDef
	// Refs are the names under which a docker_build or custom_build may replace its image.
	Refs []imageref.Ref
	// Chosen is the image that dc_resource named, if any.
	Chosen          *imageref.Ref
	NoInferredLinks bool
}
