package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/objprint"
	"github.com/joust-dev/joust/pkg/client"
)

type getFlags struct {
	api                              apiFlags
	query                            queryFlags
	output                           outputFlags
	table                            objprint.TableOptions
	sortBy                           string
	watch, watchOnly, ignoreNotFound bool
}

func newGetCommand() *cobra.Command {
	var f getFlags
	cmd := &cobra.Command{
		Use:   "get TYPE[,TYPE] [NAME...] | TYPE/NAME...",
		Short: "List API objects, or print some",
		Example: `  joust get uiresources
  joust get cmd web-serve-1 -o jsonpath='{.status.running.pid}'
  joust get cmd --watch -o name`,
	}
	f.api.withAPI(cmd, f.run)
	f.query.registerAll(cmd)
	f.output.register(cmd, "wide, custom-columns=HEADER:PATH,..., ")
	flags := cmd.Flags()
	flags.BoolVarP(&f.watch, "watch", "w", false, "Go on to print each change")
	flags.BoolVar(&f.watchOnly, "watch-only", false, "Print only changes")
	flags.BoolVar(&f.ignoreNotFound, "ignore-not-found", false, "Print nothing, and succeed, for what does not exist")
	flags.StringVar(&f.sortBy, "sort-by", "", "Sort by the field at this JSONPath")
	flags.BoolVar(&f.table.NoHeaders, "no-headers", false, "Leave out a table's header")
	flags.BoolVar(&f.table.WithKind, "show-kind", false, "Put the type before each name")
	flags.BoolVar(&f.table.ShowLabels, "show-labels", false, "Add a column of all labels")
	flags.StringSliceVarP(&f.table.ColumnLabels, "label-columns", "L", nil, "Add a column for each of these labels")
	return cmd
}

func (f *getFlags) run(cmd *cobra.Command, c *client.Client, args []string) error {
	targets, err := f.query.targets(cmd, args)
	if err != nil {
		return err
	}
	f.table.WithNamespace = f.query.AllNamespaces
	for _, t := range targets {
		f.table.WithKind = f.table.WithKind || t.Kind != targets[0].Kind
	}
	watching := f.watch || f.watchOnly
	show, err := f.newShow(cmd, !watching && (len(targets) > 1 || targets[0].Name == ""))
	if err != nil {
		return err
	}
	if watching {
		return f.follow(cmd, c, targets, show)
	}
	objs, fetchErr := objects.FetchAll(cmd.Context(), c, targets, f.ignoreNotFound)
	if len(objs) == 0 && (fetchErr != nil || f.ignoreNotFound) {
		return fetchErr
	}
	return errors.Join(show(objs), fetchErr)
}

// newShow returns what prints objects: as rows, as one List, or one by one.
func (f *getFlags) newShow(cmd *cobra.Command, asList bool) (func([]*objects.Object) error, error) {
	table, err := f.output.NewTable(cmd.OutOrStdout(), f.table)
	var printer *objprint.Printer
	if err == nil && table == nil {
		printer, err = f.output.NewPrinter(cmd.OutOrStdout())
	}
	return func(objs []*objects.Object) error {
		if f.sortBy != "" {
			if err := objprint.Sort(objs, f.sortBy); err != nil {
				return err
			}
		}
		switch {
		case table != nil && asList && len(objs) == 0:
			cmd.PrintErrln("No resources found")
			return nil
		case table != nil:
			return table.Print(objs)
		case asList:
			return printer.PrintList(objs)
		}
		return objects.Each(objs, printer.Print)
	}, err
}

func (f *getFlags) follow(cmd *cobra.Command, c *client.Client, targets []objects.Target, show func([]*objects.Object) error) error {
	if len(targets) > 1 {
		return errors.New("only one object or one type can be watched")
	}
	var initial []*objects.Object
	synced := false
	for event, err := range client.Watch[objects.Object](cmd.Context(), c, targets[0].Collection()) {
		switch {
		case errors.Is(err, client.ErrStopped) && synced:
			return nil
		case err != nil:
		case synced:
			err = show([]*objects.Object{event.Object})
		case event.Type != watch.Bookmark:
			initial = append(initial, event.Object)
		case len(initial) == 0 && targets[0].Name != "" && !f.ignoreNotFound:
			err = targets[0].NotFound()
		default:
			if !f.watchOnly {
				err = show(initial)
			}
			synced, f.sortBy = true, "" // changes come in their own order
		}
		if err != nil {
			return err
		}
	}
	return nil
}
