package assemble

import (
	"cmp"

	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/tiltfile/source"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// resource is a Resource in the making.
type resource struct {
	*joustv1.Resource
	place source.Place
}

// newResource adds a Resource.
func (a *assembler) newResource(declared plan.Resource, typ joustv1.ResourceType) (*resource, error) {
	if earlier := a.resources[declared.Name]; earlier != nil {
		where := ""
		if len(earlier.place) > 0 {
			where = ", from " + earlier.place.String()
		}
		return nil, declared.Place.Errorf("a %s resource named %q already exists%s", earlier.Spec.Type, declared.Name, where)
	}
	r := &resource{place: declared.Place, Resource: &joustv1.Resource{ObjectMeta: named(declared.Name), Spec: joustv1.ResourceSpec{
		Type: typ, Order: int32(len(a.Resources) + 1), TriggerMode: a.triggerMode(declared.Options),
		DependsOn: declared.Deps, Links: distinct(declared.Links),
		RerunOnDeps: declared.RerunOnDeps != nil && *declared.RerunOnDeps,
	}}}
	for _, label := range declared.Labels {
		if r.Labels == nil {
			r.Labels = map[string]string{}
		}
		r.Labels[label] = label
	}
	a.resources[r.Name] = r
	a.Resources = append(a.Resources, r.Resource)
	a.add(r.Name, r.Resource)
	return r, nil
}

func (a *assembler) triggerMode(o plan.Options) int32 {
	manual := cmp.Or(o.Trigger, a.plan.Settings.Trigger) == plan.TriggerManual
	switch autoInit := o.AutoInit == nil || *o.AutoInit; {
	case manual && autoInit:
		return tiltv1.TriggerModeManualWithAutoInit
	case manual:
		return tiltv1.TriggerModeManual
	case autoInit:
		return tiltv1.TriggerModeAuto
	default:
		return tiltv1.TriggerModeAutoWithManualInit
	}
}

// addStep adds an object that runs only as a step of r's updates.
func (a *assembler) addStep(r *resource, obj apis.Object) joustv1.ObjectRef {
	manager := "buildcontrol"
	if r.Spec.Type == joustv1.ResourceLocal {
		manager = "local_resource"
	}
	annotate(obj, tiltv1.AnnotationManagedBy, manager)
	a.add(r.Name, obj)
	return joustv1.ObjectRef{Kind: apis.KindOf(obj).Name, Name: obj.GetName()}
}

// deploy makes obj what r runs once its images are built.
func (a *assembler) deploy(r *resource, obj apis.Object) { r.Spec.Deploy = new(a.addStep(r, obj)) }

// watch makes changes to paths, if there are any, ask for an update of r.
func (a *assembler) watch(r *resource, name string, paths []string, ignores []tiltv1.IgnoreDef) {
	if len(paths) == 0 {
		return
	}
	r.Spec.FileWatches = append(r.Spec.FileWatches, name)
	a.add(r.Name, &tiltv1.FileWatch{ObjectMeta: named(name), Spec: tiltv1.FileWatchSpec{
		WatchedPaths: distinct(paths), Ignores: ignores, DisableSource: tiltv1.DisableSourceFor(r.Name),
	}})
}

func (a *assembler) locals() error {
	for _, local := range a.plan.Locals {
		r, err := a.newResource(local.Resource, joustv1.ResourceLocal)
		if err != nil {
			return err
		}
		r.Spec.Serve, r.Spec.Teardown = local.Serve, local.Teardown
		a.watch(r, tiltv1.LocalFileWatchName(r.Name), local.Paths, local.Ignores)
		if local.Update != nil {
			r.Spec.Exclusive = !local.AllowParallel
			local.Update.DisableSource = tiltv1.DisableSourceFor(r.Name)
			a.deploy(r, &tiltv1.Cmd{ObjectMeta: named(tiltv1.UpdateCmdName(r.Name)), Spec: *local.Update})
		}
	}
	return nil
}
