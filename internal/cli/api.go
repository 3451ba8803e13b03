package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/pkg/client"
)

// apiFlags belong to the commands that call the API server.
type apiFlags struct{ clientFlags }

// withAPI registers the flags, and makes run the command's action.
func (f *apiFlags) withAPI(cmd *cobra.Command, run func(*cobra.Command, *client.Client, []string) error) {
	f.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return reportRefusals(cmd, run(cmd, c, args))
	}
}

func (f *apiFlags) connect(cmd *cobra.Command) (*client.Client, error) {
	if err := f.find(cmd); err != nil {
		return nil, err
	}
	warn := func(text string) { cmd.PrintErrln("Warning:", termtext.Plain(text)) }
	if cmd.Flags().Changed("host") && f.host != "localhost" && f.host != "127.0.0.1" && f.host != "0.0.0.0" {
		warn("the API is served only on loopback, so this asks the daemon on this machine and not one on " + f.host)
	}
	c, err := client.Find(f.port)
	if err != nil {
		return nil, err
	}
	c.Warn = warn
	return c, nil
}

// reportRefusals prints the server's refusals in kubectl's words, which scripts look for.
func reportRefusals(cmd *cobra.Command, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			if rest := reportRefusals(cmd, one); !errors.As(rest, new(*exitError)) {
				cmd.PrintErrln("Error:", termtext.Block(rest.Error(), false))
			}
		}
		return &exitError{code: 1}
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		cmd.PrintErrf("Error from server (%s): %s\n", refusal.ErrStatus.Reason, termtext.Block(err.Error(), false))
		return &exitError{code: 1}
	}
	return err
}

// queryFlags pick objects.
type queryFlags struct{ objects.Query }

func (f *queryFlags) registerFiles(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.Files, "filename", "f", nil, "Read objects from this file or folder, or - for standard input")
	flags.BoolVarP(&f.Recursive, "recursive", "R", false, "Read the folders within a folder too")
	flags.StringVarP(&f.Kustomize, "kustomize", "k", "", "Read the objects that kustomize builds from this folder")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", `The namespace, for the few kinds that have one (default "default")`)
}

func (f *queryFlags) registerLabels(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.Labels, "selector", "l", "", "Only objects with these labels, such as 'team=blue' or 'team in (a,b)'")
}

func (f *queryFlags) registerAll(cmd *cobra.Command) {
	f.registerFiles(cmd)
	f.registerLabels(cmd)
	cmd.Flags().StringVar(&f.Fields, "field-selector", "", "Only objects with this metadata.name or metadata.namespace, by = or !=")
	cmd.Flags().BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.ValidArgsFunction = completeObjects
}

func (f *queryFlags) targets(cmd *cobra.Command, args []string) ([]objects.Target, error) {
	f.Args, f.Stdin = args, cmd.InOrStdin()
	return f.Targets(cmd.Context())
}

// chosenTargets is targets for a verb that must not take a bare type to mean all of its objects.
func (f *queryFlags) chosenTargets(cmd *cobra.Command, args []string, all bool) ([]objects.Target, error) {
	targets, err := f.targets(cmd, args)
	for _, t := range targets {
		switch {
		case all && t.Name != "":
			return nil, errors.New("give a name or --all, not both")
		case t.Name == "" && t.Manifest != nil:
			return nil, fmt.Errorf("%s: the object has no metadata.name", t.Place)
		case t.Name == "" && !all && t.Labels == "" && t.Fields == "":
			return nil, fmt.Errorf("say which %s: give a name, a selector or --all", t.Kind.Plural)
		}
	}
	return targets, err
}

// qualifiedName is an object's name as `-o name` prints it.
func qualifiedName(obj *objects.Object) string {
	return qualifiedKind(obj) + "/" + termtext.Plain(obj.GetName())
}

func qualifiedKind(obj *objects.Object) string {
	return strings.ToLower(obj.GroupVersionKind().GroupKind().String())
}
