package kubernetesapply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const stateBucket = "custom-deploy"

// customRecord is what is stored of a custom deploy that succeeded.
type customRecord struct {
	Inputs    string
	Objects   []kube.Ref
	Revisions []string
}

func (r *run) deployByCommand(ctx context.Context) error {
	apply := r.next.apply
	inputs, err := r.customInputs(ctx)
	if err != nil {
		return err
	}
	if r.step.First && !r.step.Force {
		if objects := r.stillDeployed(ctx, inputs); objects != nil {
			r.hideSecrets(objects)
			r.next.objects = objects
			r.step.Log.Infof("The cluster has the objects of the last deploy, whose inputs have not changed.")
			return nil
		}
	}
	r.changed = true
	r.env.State.Delete(stateBucket, apply.Name)
	if r.step.Force {
		if err := r.restartCustom(ctx); err != nil {
			return err
		}
	}
	var variables []string
	for i, image := range r.next.images {
		variables = append(variables, fmt.Sprintf("TILT_IMAGE_%d=%s", i, image.Ref), fmt.Sprintf("TILT_IMAGE_MAP_%d=%s", i, apply.Spec.ImageMaps[i]))
	}
	var output bytes.Buffer
	if err := r.blameOutage(ctx, r.client, apply.Spec.Cluster, func() error {
		return runCommand(ctx, r.env, apply, apply.Spec.ApplyCmd, variables, &output, r.step.Log)
	}); err != nil {
		r.showOutput(output.String())
		return fmt.Errorf("the apply command failed: %w", err)
	}
	objects, err := parseResult(output.String())
	r.hideSecrets(objects)
	if err != nil {
		r.showOutput(output.String())
		return &usererr.Error{
			What: "the apply command did not print the applied objects", Cause: err,
			Next: "Print them as `kubectl apply -o yaml` does, and send all other text to standard error.",
		}
	}
	r.next.objects = objects
	record := customRecord{Inputs: inputs}
	for _, o := range objects {
		r.step.Log.Infof("%s deployed", o)
		record.Objects, record.Revisions = append(record.Objects, kube.RefOf(o)), append(record.Revisions, kube.Revision(o))
	}
	r.env.State.Save(stateBucket, apply.Name, record)
	r.awaitRollouts(ctx, objects)
	return nil
}

// blameOutage runs a user's command, and takes its failure for an outage if the cluster failed meanwhile or does now.
func (c *Controller) blameOutage(ctx context.Context, client *kube.Client, cluster string, command func() error) error {
	doubts := client.Doubts()
	err := command()
	if err == nil || ctx.Err() != nil {
		return err
	}
	brief, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, down := client.Version(brief); kube.IsOutage(down) || client.Doubts() != doubts {
		return c.outage(cluster, fmt.Errorf("%w, while the cluster was out of reach", err))
	}
	return err
}

func parseResult(output string) ([]*manifest.Object, error) {
	objects, err := manifest.Parse("its output", output)
	if i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.GetUID() == "" }); i >= 0 {
		err = fmt.Errorf("%s: %s has no metadata.uid, so it did not come from the cluster", objects[i].Place(), objects[i])
	}
	return objects, err
}

// showOutput logs the start of a failed command's output, unless it may hold a Secret that could not be parsed.
func (r *run) showOutput(output string) {
	if output != "" && !strings.Contains(output, "Secret") {
		r.step.Log.Infof("Standard output:\n%.2000s", output)
	}
}

// restartCustom undoes the deploy, or, if that could lose data, only its workloads.
func (r *run) restartCustom(ctx context.Context) error {
	if r.next.apply.Spec.DeleteCmd == nil || slices.ContainsFunc(r.before.objects, holdsData) || slices.ContainsFunc(r.before.objects, kube.OwnsClaims) {
		return r.removeWorkloads(ctx, r.before.objects)
	}
	if len(r.before.objects) == 0 && !r.before.failed {
		return nil // nothing is known about what the command would take with it
	}
	if err := runDeleteCommand(ctx, r.env, r.next.apply, r.step.Log); err != nil && ctx.Err() == nil {
		r.step.Warn("%v", err)
	}
	return ctx.Err()
}

func holdsData(o *manifest.Object) bool { return kube.RefOf(o).Durable() }

// customInputs hashes the command, the images, and the content of the files that the resource depends on.
func (r *run) customInputs(ctx context.Context) (string, error) {
	inputs := []any{inputHash(r.next.apply, r.next.images), r.namespace}
	resource := store.Get[joustv1.Resource](r.env.Store, r.step.Resource)
	if resource == nil || !controller.Managed(r.next.apply) {
		return "", nil // only a resource's first update resumes
	}
	for _, name := range resource.Spec.FileWatches {
		watch := store.Get[tiltv1.FileWatch](r.env.Store, name)
		if watch == nil {
			continue
		}
		files, err := imagebuild.Sources{Paths: watch.Spec.WatchedPaths, Ignores: watch.Spec.Ignores}.Scan(ctx, nil)
		if err != nil {
			return "", err
		}
		for _, f := range files {
			inputs = append(inputs, f.Path, f.Mode, f.Link, f.Hash)
		}
	}
	return imagebuild.Digest(inputs...), nil
}

// stillDeployed returns the objects of the last deploy if it had these inputs and nobody has touched them since.
func (r *run) stillDeployed(ctx context.Context, inputs string) []*manifest.Object {
	var record customRecord
	if !r.env.State.Load(stateBucket, r.step.Name, &record) || inputs == "" || record.Inputs != inputs ||
		len(record.Objects) == 0 || len(record.Objects) != len(record.Revisions) {
		return nil
	}
	objects := make([]*manifest.Object, len(record.Objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(10)
	for i, ref := range record.Objects {
		group.Go(func() (err error) {
			defer panics.Report(func(failure error) { err = failure })
			objects[i], err = r.client.Get(ctx, ref)
			if o := objects[i]; o == nil || o.GetDeletionTimestamp() != nil || kube.Revision(o) != record.Revisions[i] {
				return cmp.Or(err, errors.New("changed"))
			}
			return nil
		})
	}
	if group.Wait() != nil {
		return nil
	}
	return objects
}

// awaitRollouts waits briefly for the cluster to notice changed workloads. Their pods
// carry no hash of ours, so until then the old ones would pass for the new.
func (r *run) awaitRollouts(ctx context.Context, objects []*manifest.Object) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, o := range objects {
		wanted := o.GetGeneration()
		for retry := r.client.NewBackoff(100 * time.Millisecond); o != nil && rolls(o) && wanted > 1; {
			if observed, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration"); observed >= wanted || !retry.Wait(ctx, nil) {
				break
			}
			o, _ = r.client.Get(ctx, kube.RefOf(o))
		}
	}
}

func runDeleteCommand(ctx context.Context, env *controller.Env, apply *tiltv1.KubernetesApply, log *logs.Span) error {
	env.State.Delete(stateBucket, apply.Name)
	if err := runCommand(ctx, env, apply, apply.Spec.DeleteCmd, nil, log, log); err != nil {
		return fmt.Errorf("the delete command of %s failed: %w", apply.Name, err)
	}
	return nil
}

func runCommand(ctx context.Context, env *controller.Env, apply *tiltv1.KubernetesApply, cmd *tiltv1.KubernetesApplyCmd,
	variables []string, stdout io.Writer, log *logs.Span) error {
	if cluster := store.Get[tiltv1.Cluster](env.Store, apply.Spec.Cluster); cluster != nil {
		if c := cluster.Status.Connection; c != nil && c.Kubernetes != nil && c.Kubernetes.ConfigPath != "" {
			variables = append(variables, "KUBECONFIG="+c.Kubernetes.ConfigPath)
		}
	}
	limit := timeoutOf(apply)
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("it timed out after %s; raise update_settings(k8s_upsert_timeout_secs=) if it needs longer", limit))
	defer cancel()
	defer log.Flush()
	log.Infof("Running: %s", process.Display(cmd.Args))
	return env.Runner.Run(ctx, process.Command{
		Args: cmd.Args, Dir: cmd.Dir, Env: append(variables, cmd.Env...), Stdout: stdout, Stderr: log, Grace: 5 * time.Second,
	})
}
