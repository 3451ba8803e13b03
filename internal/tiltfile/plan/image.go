package plan

import (
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Image is a docker_build or a custom_build: exactly one of Docker and Custom is set.
// Their fields for the ref, base images and cluster are left to assembly.
type Image struct {
	Ref    imageref.Ref
	Place  source.Place
	Docker *tiltv1.DockerImageSpec
	Custom *tiltv1.CmdImageSpec

	// Bases are the images that it is built on, whether or not the Tiltfile builds them.
	Bases []imageref.Ref
	// Paths are watched, less Ignores.
	Paths   []string
	Ignores []tiltv1.IgnoreDef
	// LiveUpdate lacks its selector and sources. Its local paths are relative to its base path.
	LiveUpdate *tiltv1.LiveUpdateSpec

	MatchInEnvVars bool
	// Entrypoint and Args replace those of containers unless nil.
	Entrypoint, Args []string
}
