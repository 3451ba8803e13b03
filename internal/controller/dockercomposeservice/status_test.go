package dockercomposeservice

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestWhichContainersWentDownWithTheEngine(t *testing.T) {
	now := time.Unix(1e9, 0)
	ended := func(code int32, ago time.Duration) tiltv1.DockerContainerState {
		return tiltv1.DockerContainerState{ExitCode: code, FinishedAt: metav1.NewMicroTime(now.Add(-ago))}
	}
	for name, c := range map[string]struct {
		state               tiltv1.DockerContainerState
		signalled, byItself bool
	}{
		"running":               {state: tiltv1.DockerContainerState{Running: true}},
		"ended by the signal":   {state: ended(143, time.Second)},
		"handled the signal":    {state: ended(0, time.Second), signalled: true},
		"finished its work":     {state: ended(0, time.Second), byItself: true},
		"crashed":               {state: ended(1, time.Second), byItself: true},
		"stopped some time ago": {state: ended(0, time.Minute), signalled: true, byItself: true},
	} {
		if got := endedByItself(c.state, c.signalled, now); got != c.byItself {
			t.Errorf("%s: ended by itself is %v", name, got)
		}
	}
}
