package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/dockerfile"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/usererr"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func imageBuiltins() []*Builtin {
	return append([]*Builtin{
		lang.Func("docker_build", "Builds an image from a Dockerfile, for every resource that runs it or builds on it.", (*evaluation).dockerBuild),
		lang.Returning("custom_build", "custom_build", "Builds an image with a command, which must make `$EXPECTED_REF` "+
			"unless `tag` or `outputs_image_ref_to` says otherwise.", (*evaluation).customBuild),
		lang.Func("default_registry", "Pushes images to a registry, unless the cluster announces its own. It can be called once.", (*evaluation).defaultRegistry),
	}, liveUpdateBuiltins()...)
}

// imageRef is an image's name, with or without a tag.
type imageRef imageref.Ref

func (r *imageRef) Unpack(in *lang.Interp, v starlark.Value) error {
	var text string
	if err := lang.Convert(in, v, &text); err != nil {
		return err
	}
	ref, err := imageref.Parse(text)
	*r = imageRef(ref)
	return err
}

func (*imageRef) TypeName() string { return "str" }

func refsOf(args []imageRef) (refs []imageref.Ref) {
	for _, arg := range args {
		refs = append(refs, imageref.Ref(arg))
	}
	return refs
}

type dockerBuildArgs struct {
	Ref                imageRef       `arg:"ref,required" doc:"The image's name as deployed objects write it. Without a tag it matches every tag."`
	Context            lang.Path      `arg:"context,required" doc:"The folder to build from and watch."`
	BuildArgs          lang.StringMap `arg:"build_args" doc:"Build arguments. An empty one takes its value from the environment."`
	Dockerfile         lang.Path      `arg:"dockerfile" doc:"Relative to the Tiltfile. The default is Dockerfile in the context."`
	DockerfileContents *lang.Text     `arg:"dockerfile_contents" doc:"The Dockerfile itself, in place of a path."`
	Cache              starlark.Value `arg:"cache" doc:"Obsolete; it only warns."`
	LiveUpdate         liveSteps      `arg:"live_update" doc:"Steps that update running containers in place of a build."`
	MatchInEnvVars     bool           `arg:"match_in_env_vars" default:"False" doc:"Also replaces the image's name in containers' environment variables."`
	Ignore             lang.Strings   `arg:"ignore" doc:"Patterns, relative to the context, to leave out of it and of the watch."`
	Only               lang.Strings   `arg:"only" doc:"The only paths in the context to send and watch. No wildcards."`
	Entrypoint         lang.Command   `arg:"entrypoint" doc:"Replaces the command of containers that run the image."`
	ContainerArgs      []string       `arg:"container_args" doc:"Replaces their arguments; an empty list clears them."`
	Target             string         `arg:"target" doc:"The stage to build."`
	SSH                lang.Strings   `arg:"ssh" doc:"As docker build --ssh."`
	Secret             lang.Strings   `arg:"secret" doc:"As docker build --secret."`
	Network            string         `arg:"network" doc:"As docker build --network."`
	ExtraTags          lang.Strings   `arg:"extra_tag" doc:"More names for the built image."`
	CacheFrom          lang.Strings   `arg:"cache_from" doc:"As docker build --cache-from."`
	Pull               bool           `arg:"pull" default:"False" doc:"Fetches base images even when they are present."`
	Platform           string         `arg:"platform" doc:"The default is $DOCKER_DEFAULT_PLATFORM, then the cluster's."`
	ExtraHosts         lang.Strings   `arg:"extra_hosts" doc:"As docker build --add-host."`
}

func (e *evaluation) dockerBuild(a *dockerBuildArgs) (err error) {
	if a.Cache != nil {
		e.warnf("docker_build(cache=...) is obsolete and has no effect")
	}
	for _, tag := range a.ExtraTags {
		if _, err := imageref.Parse(tag); err != nil {
			return fmt.Errorf(`argument "extra_tag": %w`, err)
		}
	}
	platform, _ := e.Runner.LookupEnv("DOCKER_DEFAULT_PLATFORM")
	spec := &tiltv1.DockerImageSpec{
		Context: string(a.Context), Target: a.Target, SSHAgentConfigs: a.SSH, Secrets: a.Secret, Network: a.Network, Pull: a.Pull,
		CacheFrom: a.CacheFrom, Platform: cmp.Or(a.Platform, platform), ExtraTags: a.ExtraTags, ExtraHosts: a.ExtraHosts,
	}
	for _, arg := range a.BuildArgs.Environ() {
		if name, value, _ := strings.Cut(arg, "="); value == "" {
			arg = name
		}
		spec.Args = append(spec.Args, arg)
	}
	path := string(a.Dockerfile)
	switch {
	case a.DockerfileContents == nil:
		path = cmp.Or(path, filepath.Join(spec.Context, "Dockerfile"))
	case path != "":
		return errors.New("dockerfile and dockerfile_contents exclude each other")
	default:
		spec.DockerfileContents = string(*a.DockerfileContents)
	}
	image, err := e.dockerImage(imageref.Ref(a.Ref), spec, path, a.Ignore, a.Only)
	if err != nil {
		return err
	}
	image.MatchInEnvVars, image.Entrypoint, image.Args = a.MatchInEnvVars, a.Entrypoint.InContainer(), a.ContainerArgs
	return e.addImage(image, a.LiveUpdate)
}

// dockerImage completes spec with the Dockerfile at path, if there is one, and with what to leave out.
func (e *evaluation) dockerImage(ref imageref.Ref, spec *tiltv1.DockerImageSpec, path string, patterns, only []string) (_ *plan.Image, err error) {
	if path != "" {
		text, err := e.Files.Text(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, &usererr.Error{What: "there is no Dockerfile at " + path, Next: "Name another with dockerfile=, which is relative to the Tiltfile."}
		} else if err != nil {
			return nil, err
		}
		e.checkEncoding(path, text)
		spec.DockerfileContents = string(text)
	}
	if spec.ContextIgnores, err = e.contextIgnores(spec.Context, path, patterns, only); err != nil {
		return nil, err
	}
	spec.ContextIgnores = append(spec.ContextIgnores, tiltv1.IgnoreDef{BasePath: e.in.File()})
	image := &plan.Image{Ref: ref, Place: e.in.Place(), Docker: spec, Paths: []string{spec.Context}, Ignores: spec.ContextIgnores}
	if path != "" {
		// An edit to the Dockerfile acts through a reload, and must not start a build of the old one first.
		image.Ignores = append(slices.Clone(image.Ignores), tiltv1.IgnoreDef{BasePath: path})
	}
	// The builder reports a broken Dockerfile, if the image is ever built.
	image.Bases, _ = dockerfile.BaseImages(spec.DockerfileContents, spec.Args)
	return image, nil
}

func (e *evaluation) contextIgnores(context, dockerfile string, patterns, only []string) ([]tiltv1.IgnoreDef, error) {
	var fromFile []tiltv1.IgnoreDef
	var found bool
	var err error
	if dockerfile != "" {
		fromFile, found, err = e.readIgnoreFile(context, dockerfile+".dockerignore")
	}
	if !found {
		fromFile, _, err = e.readIgnoreFile(context, filepath.Join(context, ".dockerignore"))
	}
	if err != nil {
		return nil, err
	}
	given, err := ignoring(context, patterns)
	if err != nil {
		return nil, err
	}
	lists := slices.Concat(gitIgnores(context), fromFile, given)
	if i := slices.IndexFunc(only, func(path string) bool { return strings.Contains(path, "*") }); i >= 0 {
		return nil, fmt.Errorf("'only' does not support '*' file globs. Must be a real path: %s", only[i])
	}
	if len(only) > 0 {
		lists = append(lists, tiltv1.IgnoreDef{BasePath: context, Patterns: ignore.Only(only)})
	}
	return lists, nil
}

// gitIgnores leaves out the .git of each folder that has one.
func gitIgnores(dirs ...string) (lists []tiltv1.IgnoreDef) {
	for _, dir := range dirs {
		git := filepath.Join(dir, ".git")
		if _, err := os.Stat(git); err == nil {
			lists = append(lists, tiltv1.IgnoreDef{BasePath: git})
		}
	}
	return lists
}

func (e *evaluation) addImage(image *plan.Image, steps liveSteps) (err error) {
	if earlier := e.images[image.Ref]; earlier != nil {
		return fmt.Errorf("Image for ref %q has already been defined, at %s", image.Ref, earlier.Place)
	}
	if image.LiveUpdate, err = e.liveUpdate(steps); err != nil {
		return err
	}
	e.images[image.Ref] = image
	e.plan.Images = append(e.plan.Images, image)
	return nil
}

type customBuildArgs struct {
	Ref              imageRef       `arg:"ref,required" doc:"The image's name as deployed objects write it."`
	Command          lang.Command   `arg:"command,required" doc:"A string runs in a shell; a list is a program and its arguments."`
	Deps             lang.Paths     `arg:"deps,required" doc:"Files and folders whose changes start a build."`
	Tag              string         `arg:"tag" doc:"The fixed tag that the command gives the image."`
	DisablePush      bool           `arg:"disable_push" default:"False" doc:"The command pushes the image itself."`
	SkipsLocalDocker bool           `arg:"skips_local_docker" default:"False" doc:"The image never reaches the local Docker engine."`
	LiveUpdate       liveSteps      `arg:"live_update" doc:"Steps that update running containers in place of a build."`
	MatchInEnvVars   bool           `arg:"match_in_env_vars" default:"False" doc:"Also replaces the image's name in containers' environment variables."`
	Ignore           lang.Strings   `arg:"ignore" doc:"Patterns, relative to each folder in deps, of changes that do not count."`
	Entrypoint       lang.Command   `arg:"entrypoint" doc:"Replaces the command of containers that run the image."`
	ContainerArgs    []string       `arg:"container_args" doc:"Replaces their arguments; an empty list clears them."`
	CommandBatVal    lang.Command   `arg:"command_bat_val" doc:"An old name of command_bat."`
	OutputsRefTo     lang.Text      `arg:"outputs_image_ref_to" type:"str" doc:"A file to which the command writes the image's tagged name."`
	CommandBat       lang.Command   `arg:"command_bat" doc:"Replaces command on Windows."`
	ImageDeps        []imageRef     `arg:"image_deps" doc:"Images to build first. The command gets them as TILT_IMAGE_0 and so on."`
	Env              lang.StringMap `arg:"env" doc:"Variables to add."`
	Dir              lang.Path      `arg:"dir" doc:"The working directory. The default is the Tiltfile's."`
}

// customBuild is what custom_build returns. Nothing can be done with it.
type customBuild struct{ lang.Opaque }

func (customBuild) Type() string   { return "custom_build" }
func (customBuild) String() string { return "custom_build()" }

func (e *evaluation) customBuild(a *customBuildArgs) (starlark.Value, error) {
	if a.CommandBat.Empty() {
		a.CommandBat = a.CommandBatVal
	}
	spec := &tiltv1.CmdImageSpec{
		Args: a.Command.OnHost(a.CommandBat), Dir: e.dirOr(a.Dir), Env: a.Env.Environ(),
		OutputTag: a.Tag, OutputMode: tiltv1.CmdImageOutputLocalDocker,
	}
	switch {
	case spec.Args == nil:
		return nil, errors.New("the command cannot be empty")
	case a.Tag != "" && a.OutputsRefTo != "":
		return nil, errors.New("tag and outputs_image_ref_to exclude each other")
	case a.SkipsLocalDocker:
		spec.OutputMode = tiltv1.CmdImageOutputRemote
	case a.DisablePush:
		spec.OutputMode = tiltv1.CmdImageOutputLocalDockerAndRemote
	}
	image := &plan.Image{
		Ref: imageref.Ref(a.Ref), Place: e.in.Place(), Custom: spec, Bases: refsOf(a.ImageDeps),
		Paths: a.Deps, Ignores: []tiltv1.IgnoreDef{{BasePath: e.in.File()}},
		MatchInEnvVars: a.MatchInEnvVars, Entrypoint: a.Entrypoint.InContainer(), Args: a.ContainerArgs,
	}
	if a.OutputsRefTo != "" {
		spec.OutputsImageRefTo = e.in.Abs(string(a.OutputsRefTo))
		image.Ignores = append(image.Ignores, tiltv1.IgnoreDef{BasePath: spec.OutputsImageRefTo})
	}
	for _, dep := range a.Deps {
		if hostpath.IsDir(dep) {
			lists, err := e.contextIgnores(dep, "", a.Ignore, nil)
			if err != nil {
				return nil, err
			}
			image.Ignores = append(image.Ignores, lists...)
		}
	}
	return customBuild{}, e.addImage(image, a.LiveUpdate)
}

type defaultRegistryArgs struct {
	Host            string `arg:"host,required" doc:"Its address from this machine, with a path if wanted."`
	HostFromCluster string `arg:"host_from_cluster" doc:"Its address from the cluster's nodes, if that differs."`
	SingleName      string `arg:"single_name" doc:"One repository for all images, which are told apart by tag."`
}

func (e *evaluation) defaultRegistry(a *defaultRegistryArgs) error {
	if e.plan.Settings.DefaultRegistry != nil {
		return errors.New("default registry already defined")
	}
	if a.Host == "" {
		return errors.New("the host cannot be empty")
	}
	e.plan.Settings.DefaultRegistry = &tiltv1.RegistryHosting{Host: a.Host, HostFromContainerRuntime: a.HostFromCluster, SingleName: a.SingleName}
	return imageref.Registry(*a).Validate()
}
