package localcluster

import (
	"context"
	"errors"
	"os"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/node"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Forecast is what a daemon would do to a cluster.
type Forecast struct {
	// Tasks run only if no notice is a refusal.
	Tasks   []joustv1.ClusterTaskSpec
	Notices []joustv1.ClusterNotice
}

// Preview plans one of the described clusters. It needs no daemon and changes nothing.
func Preview(ctx context.Context, stateDir string, objects clusterplan.Objects, name string) (Forecast, error) {
	p := place{stateDir, name}
	r, _, health, err := p.inspect(ctx)
	if err != nil {
		return Forecast{}, err
	}
	found := p.assess(ctx, objects.Of(name), &r.State)
	forecast := Forecast{Notices: found.notices}
	for _, task := range r.remaining(found.desired, health) {
		forecast.Tasks = append(forecast.Tasks, task.Spec(name))
	}
	return forecast, ctx.Err()
}

func (p place) inspect(ctx context.Context) (r record, site *node.Site, health clusterplan.Health, err error) {
	if r, err = p.read(); err == nil {
		site, err = p.site(&r.State)
	}
	return r, site, diagnose(ctx, site, &r.State), err
}

// Summary is a cluster as its files and its driver tell of it.
type Summary struct {
	Name, Tiltfile, StateDir string
	Running                  bool
	// Status counts a joined node that runs as ready.
	Status joustv1.LocalClusterStatus
}

// List returns the clusters of the projects that have these state folders. One that cannot be read has the phase Error.
func List(ctx context.Context, stateDirs ...string) (all []Summary, err error) {
	for _, stateDir := range stateDirs {
		for _, name := range namesIn(stateDir) {
			if summary, exists := (place{stateDir, name}).summary(ctx); exists {
				all = append(all, summary)
			}
		}
	}
	return all, ctx.Err()
}

func (p place) summary(ctx context.Context) (s Summary, exists bool) {
	r, site, health, err := p.inspect(ctx)
	s = Summary{Name: p.name, Tiltfile: r.Tiltfile, StateDir: p.stateDir, Running: site != nil && !health.Stopped}
	if err != nil {
		s.Status = joustv1.LocalClusterStatus{Phase: joustv1.ClusterError, Message: err.Error()}
		return s, true
	}
	joined := joinedNodes(&r.State)
	s.Status = p.storedStatus(&r, site, func(name string) bool {
		return s.Running && slices.Contains(joined, name) && !slices.Contains(health.Dead, name)
	})
	s.Status.Ready, s.Status.Phase = s.Running && r.State.Created, joustv1.ClusterPending
	switch {
	case r.InFlight != nil:
		s.Status.Phase, s.Status.Message = joustv1.ClusterScheduled, r.InFlight.Task.Description
	case !s.Running:
		s.Status.Message = "it is stopped; `joust up` starts it again"
	case len(health.Dead) > 0:
		s.Status.Message = "a node has died; `joust up` replaces it"
	default:
		s.Status.Phase = joustv1.ClusterDone
	}
	return s, site != nil
}

// Delete removes a cluster with all of its data. If it is cut short, it can be run again, and a daemon finishes it too.
func Delete(ctx context.Context, stateDir, name string, say func(format string, args ...any)) error {
	p := place{stateDir, name}
	if !slices.Contains(namesIn(stateDir), name) {
		return ErrNotFound
	}
	release, err := p.hold()
	if err != nil {
		return err
	}
	defer release()
	r, err := p.read()
	if errors.Is(err, errNewer) {
		return err
	}
	task := clusterplan.Deletion(name)
	drivers := []string{r.State.Driver}
	if r.State.Driver != "" {
		r.InFlight = &flight{Task: task, StartedAt: metav1.NowMicro()}
		if err := p.write(&r); err != nil {
			return err
		}
	} else if drivers = []string{joustv1.DriverNamespace}; node.EngineAnswers(ctx, os.Environ()) {
		drivers = append(drivers, joustv1.DriverDocker) // the record is lost, so either may hold nodes
	}
	say("%s", task.Description)
	for _, driver := range drivers {
		site, err := node.Open(p.machineCluster(clusterplan.Basis{Driver: driver}, ""))
		if err != nil {
			return err
		}
		for _, stage := range task.Stages() {
			for _, step := range stage.Steps {
				say("  %s: %s", stage.Name, step)
				if err := p.runDeletion(ctx, site, step); err != nil && !step.Optional() {
					return err
				}
			}
		}
	}
	if err := os.RemoveAll(p.dir()); err != nil {
		return err
	}
	_ = os.Remove(p.dir() + ".lock") // some systems keep a file that is locked
	return nil
}

// namesIn lists the folders of clusters, so that no name given by a user is used as a path.
func namesIn(stateDir string) (names []string) {
	entries, _ := os.ReadDir(clustersIn(stateDir))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (p place) runDeletion(ctx context.Context, site *node.Site, step clusterplan.Step) error {
	switch step {
	case clusterplan.StopCluster:
		names, err := site.Nodes(ctx)
		return errors.Join(err, each(ctx, names, site.StopNode))
	case clusterplan.RemoveKubeconfigs:
		return p.removeKubeconfigs()
	case clusterplan.DestroyCluster:
		return site.Destroy(ctx)
	}
	panic("no code runs the step " + step)
}
