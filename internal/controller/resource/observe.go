package resource

import (
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/health"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// maxSuperseded is how many builds in a row saves may cancel. After that one runs to its end,
// or a script that writes into its own inputs would never finish.
const maxSuperseded = 3

// isEdge reports whether e matters even if a later event undoes it.
func isEdge(e store.Event) bool {
	switch e.New.(type) {
	case *tiltv1.FileWatch, *tiltv1.ConfigMap:
		return true
	}
	return false
}

func (c *Controller) observeEdge(t *tracked, e store.Event) {
	switch obj := e.New.(type) {
	case *tiltv1.ConfigMap:
		// Other controllers may have acted on a switch that is already back on.
		if obj.Name == tiltv1.DisableConfigMapName(t.name) && switchedOff(obj) && !t.disabled {
			c.reset(t)
			t.disabled = true
		}
	case *tiltv1.FileWatch:
		old, _ := e.Old.(*tiltv1.FileWatch)
		if files := controller.NewFiles(old, obj); len(files) > 0 && !t.disabled && slices.Contains(t.obj.Spec.Watches(), obj.Name) {
			c.observeSave(t, obj.Name, files)
		}
	}
}

func (c *Controller) observeSave(t *tracked, watch string, files []string) {
	t.pending.add(joustv1.ReasonFiles)
	t.pending.addFiles(watch, files)
	feedsImage := slices.ContainsFunc(t.obj.Spec.Images, func(image joustv1.ResourceImage) bool { return image.FileWatch == watch })
	if feedsImage && !c.canSync(t.recipe, watch, files) {
		t.overtake()
	}
}

// overtake notes that the images being built, or built ahead, are out of date.
func (t *tracked) overtake() {
	if t.superseded >= maxSuperseded {
		return
	}
	t.prebuilt = false
	if t.run != nil && joustv1.UpdatesByItself(t.mode) {
		t.run.stale = true
	}
}

func switchedOff(configMap *tiltv1.ConfigMap) bool {
	if configMap == nil {
		return false
	}
	off, _ := strconv.ParseBool(configMap.Data[tiltv1.DisableKey])
	return off
}

// observe reads all that a resource depends on, and takes note of what has changed.
func (c *Controller) observe(name string) {
	r, end := c.reads.Begin(name)
	defer end()
	obj, t := store.Get[joustv1.Resource](c.env.Store, name), c.resources[name]
	delete(c.followers, t)
	if t != nil && t.obj != nil && (obj == nil || obj.UID != t.obj.UID) {
		c.reset(t)
		t.obj, c.ordered = nil, nil
	}
	if obj == nil {
		if t != nil && t.run == nil {
			delete(c.resources, name)
		}
		return
	}
	if t == nil {
		t = &tracked{name: name}
		c.resources[name] = t
	}
	c.touched[t] = struct{}{}
	if t.obj == nil || t.obj.Spec.TriggerMode != obj.Spec.TriggerMode {
		t.mode = obj.Spec.TriggerMode
	}
	if t.obj == nil || t.obj.Spec.Order != obj.Spec.Order {
		c.ordered = nil
	}
	if t.obj == nil || t.obj.Generation != obj.Generation { // so that an unchanged spec keeps its address
		t.obj = obj
	}
	if obj.Spec.RerunOnDeps {
		c.followers[t] = struct{}{}
	}

	disabled := switchedOff(store.Get[tiltv1.ConfigMap](r, tiltv1.DisableConfigMapName(name)))
	if disabled && !t.disabled {
		c.reset(t)
	}
	t.disabled = disabled
	c.observeRecipe(t, readRecipe(r, &obj.Spec))
	t.unwatched = c.unwatched(r, t)
	t.unreachable = unreachable(r, t.recipe)
	c.observeClusters(r, t)
	observeButtons(r, t)
	observeSyncFailures(t)
	if obj.Spec.Serve == nil {
		c.stopServer(t)
	}
	t.verdict = health.Judge(r, &obj.Spec, t.serveCmd)
	t.judge()
}

func (c *Controller) observeRecipe(t *tracked, latest recipe) {
	old := t.recipe
	t.recipe = latest
	if old.spec == nil {
		return
	}
	differences := latest.differences(old)
	if len(differences) > 0 {
		t.overtake()
	}
	if len(differences) == 0 || !t.started {
		return
	}
	if before, now := old.tiltfile(), latest.tiltfile(); before != nil && now != nil && !slices.Equal(before.Spec.Args, now.Spec.Args) {
		t.pending.add(joustv1.ReasonArgs, "arguments ["+strings.Join(now.Spec.Args, " ")+"]")
	} else {
		t.pending.add(joustv1.ReasonConfig, differences...)
	}
}

// unwatched reports whether one of t's watches is not in place. Reading them is also what routes their events to t.
func (c *Controller) unwatched(r store.Reader, t *tracked) (pending bool) {
	for _, name := range t.obj.Spec.Watches() {
		if watch := store.Get[tiltv1.FileWatch](r, name); watch != nil && watch.Status.Error == "" {
			pending = pending || watch.Status.ObservedGeneration != watch.Generation || watch.Status.MonitorStartTime.IsZero()
		}
	}
	return pending && c.env.Watches()
}

func unreachable(r store.Reader, recipe recipe) string {
	for _, name := range recipe.clusters() {
		switch cluster := store.Get[tiltv1.Cluster](r, name); {
		case cluster == nil && store.Get[joustv1.LocalCluster](r, name) != nil:
			return describeCluster(name) + " to be made"
		case cluster == nil:
		case cluster.Status.Error != "":
			return describeCluster(name) + ": " + cluster.Status.Error
		case cluster.Status.ConnectedAt == nil:
			return "the connection to " + describeCluster(name)
		}
	}
	return ""
}

// observeClusters starts a resource afresh if a cluster of its own has been made anew, and so holds nothing of it.
func (c *Controller) observeClusters(r store.Reader, t *tracked) {
	for _, name := range t.recipe.clusters() {
		cluster := store.Get[tiltv1.Cluster](r, name)
		if cluster == nil || cluster.Status.ID == "" || cluster.Status.ID == t.clusterIDs[name] {
			continue
		}
		if t.clusterIDs == nil {
			t.clusterIDs = map[string]string{}
		} else if t.clusterIDs[name] != "" && t.started {
			c.reset(t)
		}
		t.clusterIDs[name] = cluster.Status.ID
	}
}

func describeCluster(name string) string {
	switch name {
	case tiltv1.ClusterNameDefault:
		return "the cluster"
	case tiltv1.ClusterNameDocker:
		return "Docker"
	default:
		return "the cluster " + name
	}
}

func observeButtons(r store.Reader, t *tracked) {
	stoppers := []string{tiltv1.StopBuildButtonName(t.name)}
	if tiltfile := t.recipe.tiltfile(); tiltfile != nil {
		if on := tiltfile.Spec.StopOn; on != nil {
			stoppers = append(stoppers, on.UIButtons...)
		}
		if on := tiltfile.Spec.RestartOn; on != nil {
			if click := controller.LastClick(r, on.UIButtons); click.Time.After(t.lastRestart) {
				t.lastRestart = click.Time
				t.trigger()
			}
		}
	}
	if click := controller.LastClick(r, stoppers); click.Time.After(t.lastStop) {
		t.lastStop = click.Time
		if t.run != nil {
			t.run.cancel(errCancelled)
		}
	}
}

// observeSyncFailures asks for a rebuild when a LiveUpdate has given up between two updates.
func observeSyncFailures(t *tracked) {
	if t.run != nil {
		return
	}
	for _, liveUpdate := range t.recipe.liveUpdates() {
		if failed := liveUpdate.Status.Failed; failed != nil && failed.LastTransitionTime.After(t.lastSyncFailure) {
			t.lastSyncFailure = failed.LastTransitionTime.Time
			if t.inSync {
				t.pending.add(joustv1.ReasonSyncFailed, failed.Message)
			}
		}
	}
}
