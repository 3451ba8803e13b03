package togglebutton

import (
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestToggle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.New()
		go New(&controller.Env{Store: s}).Run(t.Context())
		expect := func(err error, text string) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			if got := store.Get[tiltv1.UIButton](s, "toggle-lamp").Spec.Text; got != text {
				t.Fatalf("the button reads %q, want %q", got, text)
			}
		}
		set := func(value string) error {
			return store.Update(s, "room", func(c *tiltv1.ConfigMap) { c.Data["lamp"] = value })
		}
		expect(s.Put(&tiltv1.ToggleButton{ObjectMeta: metav1.ObjectMeta{Name: "lamp"}, Spec: tiltv1.ToggleButtonSpec{
			Location: tiltv1.UIComponentLocation{ComponentID: "nav", ComponentType: "Global"},
			On:       tiltv1.ToggleButtonStateSpec{Text: "Darken"}, Off: tiltv1.ToggleButtonStateSpec{Text: "Light"},
			StateSource: tiltv1.StateSource{ConfigMap: &tiltv1.ConfigMapStateSource{Name: "room", Key: "lamp", OnValue: "1", OffValue: "0"}},
		}}), "Light")
		expect(store.Update(s, "toggle-lamp", func(b *tiltv1.UIButton) {
			b.Status.LastClickedAt = metav1.NowMicro()
			b.Status.Inputs = []tiltv1.UIInputStatus{{Name: "action", Hidden: &tiltv1.UIHiddenInputStatus{Value: "on"}}}
		}), "Darken")
		expect(set("0"), "Light") // the old click is not acted on again
		expect(set("dim"), "Light")
		if problem := store.Get[tiltv1.ToggleButton](s, "lamp").Status.Error; !strings.Contains(problem, `"dim"`) {
			t.Errorf("status.error is %q", problem)
		}
	})
}
