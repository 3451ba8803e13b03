package cli

import (
	"context"
	"fmt"
	"iter"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/logprint"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/version"
)

// daemonFlags belong to the commands that run a daemon.
type daemonFlags struct {
	address             addressFlags
	load                loadFlags
	fresh, isolate      bool
	logLevel, logSource string
	logResources        []string
	snapshotFile        string
}

// tiltOnlyFlags configure the development of Tilt itself.
var tiltOnlyFlags = []string{"web-mode", "webdev-port", "logactions"}

func (f *daemonFlags) register(cmd *cobra.Command) {
	f.address.register(cmd)
	f.load.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.fresh, "fresh", false, "Build and deploy everything, whatever an earlier run has done")
	flags.BoolVar(&f.isolate, "isolate", false, "Give this checkout its own namespace, Compose project and local ports, to run beside others")
	flags.StringVar(&f.logLevel, "log-level", "", "Print only lines of this level or worse: warn or error")
	flags.StringVar(&f.logSource, "log-source", "all", "Print only lines from this source: all, build or runtime")
	flags.StringSliceVar(&f.logResources, "log-resource", nil, "Print only the lines of these resources")
	flags.StringVar(&f.snapshotFile, "output-snapshot-on-exit", "", "Write a snapshot to this file at the end: a web page if its name ends in .html, else JSON")
	for _, name := range tiltOnlyFlags {
		flags.String(name, "", "")
		_ = flags.MarkDeprecated(name, "it has no effect in joust")
	}
	flags.Lookup("logactions").NoOptDefVal = "true"
}

func (f *daemonFlags) options(cmd *cobra.Command, args []string) (options daemon.Options, err error) {
	if err := f.address.resolve(cmd); err != nil {
		return options, err
	}
	options.Options, err = f.load.options(cmd.Name(), args)
	options.Host, options.Port, options.Fresh = f.address.host, f.address.port, f.fresh
	options.PortGiven = f.address.portGiven
	if err == nil && f.isolate {
		err = useIsolation(&options.Options)
	}
	options.SnapshotFile = f.snapshotFile
	return options, err
}

func (f *daemonFlags) logFilter(cmd *cobra.Command) (filter logs.Filter, err error) {
	filter.Resources = f.logResources
	if filter.Level, err = parseLevel(cmd, f.logLevel); err != nil {
		return filter, err
	}
	filter.Source, err = parseSource(f.logSource)
	return filter, err
}

// parseLevel returns the least grave level to print.
func parseLevel(cmd *cobra.Command, name string) (logs.Level, error) {
	if name == "" {
		return defaultLevel(cmd), nil
	}
	return logs.ParseLevel(name)
}

func defaultLevel(cmd *cobra.Command) logs.Level {
	if verbose(cmd) {
		return logs.Debug
	}
	return logs.Info
}

func parseSource(name string) (logs.Source, error) {
	switch source := logs.Source(name); source {
	case "all", "":
		return "", nil
	case logs.Build, logs.Runtime:
		return source, nil
	}
	return "", fmt.Errorf("unknown log source %q: use all, build or runtime", name)
}

func printBanner(cmd *cobra.Command, webURL string) {
	if cmd.Root().Name() == "tilt" {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Tilt started on %s\nv%s, built %s\n", webURL, version.Tilt, version.Date)
	} else {
		_, _ = fmt.Fprintf(cmd.OutOrStdout(), "joust %s started on %s\n", version.Joust, webURL)
	}
}

// streamLogs is printLogs for a daemon, after a line that says where it is.
func streamLogs(cmd *cobra.Command, d *daemon.Daemon, filter logs.Filter) (stop func()) {
	printBanner(cmd, d.WebURL())
	return printLogs(cmd, d.Env.Logs, filter)
}

// printLogs prints a log until stop is called, which waits for the last line.
func printLogs(cmd *cobra.Command, log *logs.Store, filter logs.Filter) (stop func()) {
	printer := logprint.New(cmd.OutOrStdout(), logprint.Options{Color: useColor()})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A reader that has gone away is no reason to stop the project.
		log.Follow(ctx, filter, func(lines iter.Seq[logs.Line]) { _ = printer.Print(lines) })
	}()
	return func() { cancel(); <-done }
}

// untilSignal returns a context that ends at the first INT, TERM or HUP. A second INT or TERM
// ends the program at once. A second HUP does not, because a closing terminal sends two.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Asking for SIGPIPE makes a write to a closed standard output an error and not the end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		cancel()
		for again := range signals {
			if again != syscall.SIGHUP {
				os.Exit(1)
			}
		}
	}()
	return ctx, cancel
}

// startDaemon returns a running daemon and a context that ends when it should stop.
func startDaemon(cmd *cobra.Command, options daemon.Options) (context.Context, *daemon.Daemon, error) {
	ctx, cancel := untilSignal(cmd.Context())
	d, err := daemon.Start(options)
	if err != nil {
		cancel()
		signal.Reset(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP) // a question to the user may follow
		return nil, nil, err
	}
	go func() { <-d.Done(); cancel() }()
	return ctx, d, nil
}
