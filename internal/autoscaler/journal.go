package autoscaler

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/logs"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// What a status holds. The log has every decision.
const maxDecisions, maxPodsOfDecision, maxNotes = 20, 10, 100

// journal tells the log and the status what is decided, each thing once.
type journal struct {
	log    *logs.Span
	report func(*joustv1.AutoscalingStatus)

	mu     sync.Mutex
	closed bool
	// status has been reported, so its slices are replaced and never modified.
	status joustv1.AutoscalingStatus
}

func newJournal(mode string, log *logs.Span, report func(*joustv1.AutoscalingStatus)) *journal {
	return &journal{log: log, report: report, status: joustv1.AutoscalingStatus{Mode: mode}}
}

func (j *journal) edit(edit func(*joustv1.AutoscalingStatus)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := j.status
	if edit(&next); !j.closed && !reflect.DeepEqual(next, j.status) {
		j.status = next
		j.report(&next)
	}
}

// open reports that the autoscaler is at work.
func (j *journal) open(cloudConfig string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.CloudConfig, j.status.Error = cloudConfig, ""
	j.report(new(j.status))
}

// close makes nil the last report, even if a gRPC call is still under way.
func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.report(nil)
}

func (j *journal) decided(a Action) {
	decision := joustv1.ScalingDecision{Time: metav1.NowMicro(), Pool: a.Group, Action: string(a.Verb), Reason: a.Reason}
	for _, p := range a.Pods[:min(len(a.Pods), maxPodsOfDecision)] {
		decision.Pods = append(decision.Pods, podName(p))
	}
	j.edit(func(s *joustv1.AutoscalingStatus) {
		// An eviction that is refused is tried again and again.
		if a.Verb == Evict && len(s.Decisions) > 0 && s.Decisions[0].Reason == a.Reason {
			return
		}
		j.log.Infof("Autoscaler: %s", a.Reason)
		s.Decisions = append([]joustv1.ScalingDecision{decision}, s.Decisions[:min(len(s.Decisions), maxDecisions-1)]...)
	})
}

// noted replaces the notes. It logs each new lasting reason once, however many pods share it.
func (j *journal) noted(notes []Note) {
	j.edit(func(s *joustv1.AutoscalingStatus) {
		before := s.Notes
		s.Notes = nil
		for _, note := range notes[:min(len(notes), maxNotes)] {
			entry := joustv1.ScalingNote{Node: note.Node, Reason: note.Reason}
			same := func(n joustv1.ScalingNote) bool { return n.Node == note.Node && n.Reason == note.Reason }
			if note.Pod != nil {
				entry.Pod = podName(note.Pod)
			}
			switch {
			case note.Passing || slices.ContainsFunc(before, same) || slices.ContainsFunc(s.Notes, same):
			case note.Pod != nil:
				j.log.Infof("Autoscaler: %s gets no node: %s.", entry.Pod, note.Reason)
			default:
				j.log.Infof("Autoscaler: %s stays: %s.", note.Node, note.Reason)
			}
			s.Notes = append(s.Notes, entry)
		}
	})
}

// failed says why the autoscaler cannot work now, or with nil that it can.
func (j *journal) failed(err error) {
	j.edit(func(s *joustv1.AutoscalingStatus) {
		if err == nil {
			s.Error = ""
			return
		}
		if s.Error == "" {
			j.log.Warnf("Autoscaler: %v", err)
		}
		s.Error = err.Error()
	})
}
