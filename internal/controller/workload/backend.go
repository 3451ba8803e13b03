package workload

import (
	"context"
	"time"

	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/logs"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// backend runs one workload's replicas. Its methods never block: it works in the
// background, and wakes its instance when it has news.
type backend interface {
	// pursue moves towards a goal and says how things stand.
	pursue(ctx context.Context, g goal) report
	// usage returns the cores and bytes that the replicas use between them.
	usage(ctx context.Context) (cores, bytes float64, err error)
}

// goal is what should be running. The zero goal is nothing at all.
type goal struct {
	workload *joustv1.Workload
	template *model.Template
	replicas int
	// runs are a cron workload's. Only the active ones should be running.
	runs []joustv1.WorkloadRun
	// log gets the runtime output. step is the update that waits, if any.
	log  *logs.Span
	step *request
}

// report is how a backend stands.
type report struct {
	replicas []replicaReport
	// exits holds the exit codes of the runs that have ended by themselves.
	exits  map[string]int32
	health joustv1.HealthCheck
	images *joustv1.ResolvedImages
	// busy means that the goal has not been handed on yet, or is still being cleared away.
	busy bool
	// waiting, if set, is why replicas cannot be reached yet.
	waiting string
	// err is why the goal could not be handed on.
	err error
	// recheck is when to ask again unprompted, if ever.
	recheck time.Time
}

type replicaReport struct {
	joustv1.WorkloadReplica
	target proxy.Replica
}

// earliest returns the earlier time, of which zero is the latest.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
