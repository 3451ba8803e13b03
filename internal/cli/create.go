package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
	"github.com/joust-dev/joust/pkg/client"
)

func newCreateCommand() *cobra.Command {
	var (
		query            queryFlags
		editor           objectEditor
		saveConfig, edit bool
	)
	cmd := &cobra.Command{
		Use:     "create -f FILE",
		Short:   "Create API objects that do not exist yet",
		Example: "  joust create -f button.yaml\n  joust create cmd my-server python3 -m http.server",
		Args:    cobra.NoArgs,
	}
	query.registerFiles(cmd)
	query.registerLabels(cmd)
	cmd.Flags().BoolVar(&saveConfig, "save-config", false, "Record each manifest, as apply does")
	cmd.Flags().BoolVar(&edit, "edit", false, "Open the objects in your editor first")
	editor.register(cmd)
	cmd.MarkFlagsOneRequired("filename", "kustomize")
	createTargets(cmd, func([]string) ([]objects.Target, error) {
		targets, err := query.targets(cmd, nil)
		if err == nil && edit {
			manifests := make([]*objects.Object, len(targets))
			for i, t := range targets {
				manifests[i] = t.Manifest
				manifests[i].SetNamespace(t.Namespace)
			}
			err = editor.edit(cmd, manifests, func(saved []objects.Target, _ bool) error { targets = saved; return nil })
		}
		if err != nil || !saveConfig {
			return targets, err
		}
		return targets, objects.Each(targets, func(t objects.Target) error { return objects.RecordManifest(t.Manifest) })
	})
	cmd.AddCommand(newCreateCmdCommand(), newCreateFileWatchCommand(), newCreateRepoCommand(), newCreateExtCommand())
	return cmd
}

// createTargets makes cmd create what find returns.
func createTargets(cmd *cobra.Command, find func(args []string) ([]objects.Target, error)) {
	var (
		api   apiFlags
		write writeFlags
	)
	write.register(cmd)
	api.withAPI(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		w, report, err := write.newWriter(cmd, c)
		if err != nil {
			return err
		}
		targets, err := find(args)
		if err != nil {
			return err
		}
		return objects.Each(targets, func(t objects.Target) error {
			obj, err := w.Create(cmd.Context(), t)
			switch {
			case err == nil:
				return report(obj, "created")
			case t.Place != "":
				return fmt.Errorf("%s: %w", t.Place, err)
			}
			return err
		})
	})
}

// createObject makes cmd create what build makes of its arguments and the current folder.
func createObject(cmd *cobra.Command, build func(meta metav1.ObjectMeta, rest []string, dir string) apis.Object) *cobra.Command {
	createTargets(cmd, func(args []string) ([]objects.Target, error) {
		dir, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		obj := build(metav1.ObjectMeta{Name: args[0]}, args[1:], dir)
		kind := apis.KindOf(obj)
		obj.GetObjectKind().SetGroupVersionKind(kind.GVK())
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		return []objects.Target{{Kind: kind, Manifest: &objects.Object{Object: fields}}}, err
	})
	return cmd
}

func newCreateCmdCommand() *cobra.Command {
	var (
		spec    tiltv1.CmdSpec
		watches []string
	)
	cmd := &cobra.Command{
		Use:     "cmd [flags] NAME PROGRAM [ARG...]",
		Short:   "Run a command under the daemon",
		Example: "  joust create cmd --filewatch src -e PORT=8000 my-server go run .",
		Args:    cobra.MinimumNArgs(2),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // what follows NAME is the program's
	flags.StringVarP(&spec.Dir, "workdir", "w", "", "The working directory (default the current one)")
	flags.StringArrayVarP(&spec.Env, "env", "e", nil, "A variable to set, as KEY=VALUE")
	flags.StringSliceVar(&watches, "filewatch", nil, "Run again when one of these FileWatches sees a change")
	return createObject(cmd, func(meta metav1.ObjectMeta, argv []string, dir string) apis.Object {
		if argv[0] == "--" {
			argv = argv[1:]
		}
		spec.Args, spec.Dir = argv, hostpath.Resolve(dir, spec.Dir)
		if len(watches) > 0 {
			spec.RestartOn = &tiltv1.RestartOnSpec{FileWatches: watches}
		}
		return &tiltv1.Cmd{ObjectMeta: meta, Spec: spec}
	})
}

func newCreateFileWatchCommand() *cobra.Command {
	var ignores []string
	cmd := &cobra.Command{
		Use:     "filewatch NAME PATH...",
		Aliases: []string{"fw"},
		Short:   "Watch files and folders",
		Example: "  joust create filewatch src cmd internal --ignore '**/*_test.go'",
		Args:    cobra.MinimumNArgs(2),
	}
	cmd.Flags().StringSliceVar(&ignores, "ignore", nil, "Patterns to leave out, in .dockerignore syntax from the current folder")
	return createObject(cmd, func(meta metav1.ObjectMeta, paths []string, dir string) apis.Object {
		watch := &tiltv1.FileWatch{ObjectMeta: meta, Spec: tiltv1.FileWatchSpec{WatchedPaths: slices.Clone(paths)}}
		for i, path := range paths {
			watch.Spec.WatchedPaths[i] = hostpath.Resolve(dir, path)
		}
		if len(ignores) > 0 {
			watch.Spec.Ignores = []tiltv1.IgnoreDef{{BasePath: dir, Patterns: ignores}}
		}
		return watch
	})
}

func newCreateRepoCommand() *cobra.Command {
	var ref string
	cmd := &cobra.Command{
		Use:     "repo NAME URL",
		Short:   "Add a repository of extensions",
		Example: "  joust create repo team https://github.com/example/extensions --ref v2",
		Args:    cobra.ExactArgs(2),
	}
	cmd.Flags().StringVar(&ref, "ref", "", "The branch, tag or commit to use")
	return createObject(cmd, func(meta metav1.ObjectMeta, url []string, _ string) apis.Object {
		return &tiltv1.ExtensionRepo{ObjectMeta: meta, Spec: tiltv1.ExtensionRepoSpec{URL: url[0], Ref: ref}}
	})
}

func newCreateExtCommand() *cobra.Command {
	var spec tiltv1.ExtensionSpec
	cmd := &cobra.Command{
		Use:     "ext NAME [-- ARG...]",
		Short:   "Run an extension beside the Tiltfile",
		Example: "  joust create ext cancel\n  joust create ext greeter --repo team -- --word=hello",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().StringVar(&spec.RepoName, "repo", tiltv1.DefaultRepoName, "The ExtensionRepo that holds it")
	cmd.Flags().StringVar(&spec.RepoPath, "path", "", "Its folder in the repository (default NAME)")
	return createObject(cmd, func(meta metav1.ObjectMeta, args []string, _ string) apis.Object {
		spec.RepoPath, spec.Args = cmp.Or(spec.RepoPath, meta.Name), args
		return &tiltv1.Extension{ObjectMeta: meta, Spec: spec}
	})
}
