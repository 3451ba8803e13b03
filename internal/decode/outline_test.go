package decode

import "testing"

func TestOutlineFindsAFieldOrTheNearestAbove(t *testing.T) {
	outline := OutlineAt("first: 1\n---\nspec:\n  ports:\n  - number: 1\n  - number: 2\n", 3)
	for path, want := range map[string]int{"spec.ports[1].number": 6, "spec.ports[2]": 4, "spec.ports.-1": 4, "spec.absent": 3} {
		if got := outline.Line(path); got != want {
			t.Errorf("%s: got line %d, want %d", path, got, want)
		}
	}
}
