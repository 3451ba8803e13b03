package resource

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/hostpath"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// verbs are what the log calls an update, under way and done.
func (u *update) verbs() (doing, done string) {
	if u.recipe.spec.Type == joustv1.ResourceTiltfile {
		return "Loading", "Loaded"
	}
	return "Updating", "Updated"
}

// announce logs the start of the update, with its causes.
func (u *update) announce() {
	doing, _ := u.verbs()
	if tiltfile := u.recipe.tiltfile(); tiltfile != nil {
		doing += " " + u.relative(tiltfile.Spec.Path)
	}
	change := u.record.Change
	var causes []string
	for _, reason := range change.Reasons {
		switch {
		case reason != joustv1.ReasonFiles || change.FileCount == 0:
			causes = append(causes, string(reason))
		case change.FileCount == 1:
			causes = append(causes, u.relative(change.Files[0])+" changed")
		default:
			causes = append(causes, fmt.Sprintf("%s and %d more changed", u.relative(change.Files[0]), change.FileCount-1))
		}
	}
	u.log.Infof("%s: %s", doing, strings.Join(causes, ", "))
}

// conclude completes the record and logs the result.
func (u *update) conclude(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r := &u.record
	r.FinishedAt = metav1.NowMicro()
	took := r.FinishedAt.Sub(r.StartedAt.Time).Round(time.Millisecond)
	_, done := u.verbs()
	switch _, outage := errors.AsType[*controller.Outage](err); {
	case errors.Is(err, errSuperseded), errors.Is(err, errReset):
		r.Superseded = true
		u.log.Infof("Stopped: %v", err)
	case err != nil:
		r.Error = u.env.Logs.Scrub(err.Error())
		u.log.Errorf("Failed after %v: %s", took, r.Error)
		if outage && u.env.Watches() {
			u.log.Infof("This will be tried again by itself.")
		}
	case len(r.Steps) == 0: // it only starts a server, which speaks for itself
	case u.first && !u.builtAhead && !u.worked():
		r.Method = joustv1.MethodResume
		u.log.Infof("Resumed in %v: nothing to build or deploy", took)
	default:
		u.log.Infof("%s in %v", done, took)
	}
}

// worked reports whether an update that has ended built or deployed anything.
func (u *update) worked() bool {
	return slices.ContainsFunc(u.record.Steps, func(s joustv1.UpdateStep) bool { return !s.Skipped && s.Name != "sync" })
}

// relative shortens a path inside the project.
func (u *update) relative(path string) string {
	return hostpath.Short(filepath.Dir(u.env.Tiltfile), path)
}
