package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// crashLoop is how many failures in a row are more than bad luck, such as starting before a database.
	crashLoop = 3
)

// replica is the processes of one replica or cron run, with their ports and folders.
type replica struct {
	backend   *processBackend
	name, id  string
	index     int
	template  *model.Template
	log       *logs.Span
	addresses map[model.Link]string
	created   time.Time
	// ports is complete before any container starts.
	ports map[int32]int

	// stopAsked closes when the replica should go, and drained when its containers may.
	stopAsked, drained chan struct{}
	// killAt is set before drained closes.
	killAt time.Time

	// The backend's lock guards the rest.
	containers []*container
	ended      bool
	exitCode   int32
}

func newReplica(b *processBackend, g goal, name string, index int, addresses map[model.Link]string) *replica {
	r := &replica{
		backend: b, name: name, id: name, index: index, template: g.template, log: g.log, addresses: addresses,
		created: time.Now(), ports: map[int32]int{}, stopAsked: make(chan struct{}), drained: make(chan struct{}),
	}
	if g.template.Spec.Type == joustv1.WorkloadStateful {
		r.id = fmt.Sprintf("%s (start %d)", name, b.started)
	}
	for i := range g.template.Spec.Containers {
		r.containers = append(r.containers, &container{replica: r, index: i, spec: &g.template.Spec.Containers[i]})
	}
	return r
}

func (r *replica) isRun() bool { return r.template.Spec.Type == joustv1.WorkloadCron }

// stop is called by the instance's pass only.
func (r *replica) stop() {
	if !r.stopping() {
		close(r.stopAsked)
	}
}

func (r *replica) stopping() bool {
	select {
	case <-r.stopAsked:
		return true
	default:
		return false
	}
}

// readySince is zero unless every container is ready. The caller holds the backend's lock.
func (r *replica) readySince() (since time.Time) {
	for _, c := range r.containers {
		if c.readySince.IsZero() || r.stopping() {
			return time.Time{}
		}
		if c.readySince.After(since) {
			since = c.readySince
		}
	}
	return since
}

func (r *replica) report(latest *model.Template) replicaReport {
	status := joustv1.WorkloadReplica{
		Name: r.name, Ready: !r.readySince().IsZero(), PID: int32(r.containers[0].pid), CreatedAt: metav1.NewTime(r.created),
		Current: latest != nil && latest.Revision() == r.template.Revision() && !r.stopping(), State: joustv1.ReplicaStarting,
	}
	if status.Ready || r.isRun() && status.PID != 0 {
		status.State = joustv1.ReplicaRunning
	}
	for _, c := range r.containers {
		status.Restarts += c.restarts
		if c.failures >= crashLoop && c.readySince.IsZero() && !r.isRun() {
			status.State, status.Message = joustv1.ReplicaCrashLoop, c.lastFailure
		}
		status.Message = cmp.Or(status.Message, c.unready)
	}
	if r.stopping() {
		status.State = joustv1.ReplicaTerminating
	}
	target := proxy.Replica{ID: r.id, Dial: r.dial}
	if r.template.Spec.Type == joustv1.WorkloadStateful {
		target.Alias = model.ReplicaAlias(r.index)
	}
	return replicaReport{status, target}
}

// dial connects to a declared port, of which 0 is the first.
func (r *replica) dial(ctx context.Context, network string, declared int) (net.Conn, error) {
	if declared == 0 {
		declared = int(r.template.Ports()[0])
	}
	port, ok := r.ports[int32(declared)]
	if !ok {
		return nil, fmt.Errorf("it has no port %d", declared)
	}
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, network, "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		// Some runtimes take "localhost" to mean IPv6 alone.
		if conn, err := dialer.DialContext(ctx, network, "[::1]:"+strconv.Itoa(port)); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// run returns when the replica has stopped, or its run has ended.
func (r *replica) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var claims []*freeport.Claim
	defer r.backend.update(func() { r.ended = true })
	defer panics.Report(controller.LogTo(r.log))
	defer func() {
		for _, claim := range claims {
			claim.Release()
		}
		_ = os.RemoveAll(r.scratch())
	}()
	go r.drainOnStop(ctx)

	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := panics.Catch(func() error { return r.prepare(&claims) })
		if err == nil {
			break
		}
		r.log.Errorf("Replica %s cannot start: %v", r.name, err)
		r.backend.update(func() { r.containers[0].fail(err.Error()) })
		if r.isRun() || !r.pause(ctx, backoff) {
			r.backend.update(func() { r.exitCode = 1 })
			return
		}
	}
	var running sync.WaitGroup
	for _, c := range r.containers {
		running.Go(func() {
			if err := panics.Catch(func() error { c.supervise(ctx); return nil }); err != nil {
				r.log.Errorf("Replica %s: %v", r.name, err)
			}
		})
	}
	running.Wait()
}

// drainOnStop gives requests under way up to half of the grace period.
func (r *replica) drainOnStop(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-r.stopAsked:
	}
	grace := model.Grace(r.template.Spec)
	r.killAt = time.Now().Add(grace)
	ctx, cancel := context.WithTimeout(ctx, grace/2)
	defer cancel()
	defer close(r.drained)
	defer panics.Report(controller.LogTo(r.log))
	r.backend.in.service.Drain(ctx, r.id)
}

// pause reports whether the replica is still wanted after d.
func (r *replica) pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-r.stopAsked:
	case <-ctx.Done():
	}
	return ctx.Err() == nil && !r.stopping()
}

func (r *replica) scratch() string {
	return filepath.Join(r.backend.in.env.StateDir, "workloads", "replicas", r.name)
}

// VolumesDir is where the volume sets of a project's processes are.
func VolumesDir(stateDir string) string { return filepath.Join(stateDir, "workloads", "volumes") }

// prepare finds the replica's ports and makes its folders. It may be called again after a failure.
func (r *replica) prepare(claims *[]*freeport.Claim) error {
	for _, declared := range r.template.Ports() {
		switch {
		case r.ports[declared] != 0:
		case r.template.IsFixed(declared):
			// Otherwise whatever has the port would be taken for the replica.
			if err := freeport.Check(int(declared)); err != nil {
				return fmt.Errorf("its fixed port is not free: %w", err)
			}
			r.ports[declared] = int(declared)
		default:
			claim, err := freeport.Take()
			if err != nil {
				return err
			}
			*claims, r.ports[declared] = append(*claims, claim), claim.Port
		}
	}
	place := model.Placement{
		Name: r.name, Index: r.index, Ports: r.ports, Address: func(link model.Link) string { return r.addresses[link] },
		Scratch: r.scratch(), Volumes: VolumesDir(r.backend.in.env.StateDir), Exists: hostpath.IsDir,
	}
	errs := []error{os.RemoveAll(place.Scratch)} // a killed daemon leaves it
	for _, c := range r.containers {
		c.process = r.template.Process(c.index, place)
		for _, mount := range c.process.Mounts {
			errs = append(errs, makeMount(mount))
		}
	}
	return errors.Join(errs...)
}

func makeMount(mount model.Mount) error {
	if content, isFile := mount.Files[""]; isFile {
		return errors.Join(os.MkdirAll(filepath.Dir(mount.Path), 0o700), os.WriteFile(mount.Path, []byte(content), 0o600))
	}
	var errs []error
	if mount.Recycle {
		errs = append(errs, os.RemoveAll(mount.Path))
	}
	errs = append(errs, os.MkdirAll(mount.Path, 0o700))
	for name, content := range mount.Files {
		errs = append(errs, os.WriteFile(filepath.Join(mount.Path, name), []byte(content), 0o600))
	}
	return errors.Join(errs...)
}
