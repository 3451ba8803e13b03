package usererr

import "testing"

func TestDidYouMean(t *testing.T) {
	candidates := []string{"deps", "dir", "resource_deps", "serve_cmd"}
	for word, want := range map[string]string{
		"depz":         ` (did you mean "deps"?)`,
		"DEPS":         ` (did you mean "deps"?)`,
		"resourcedeps": ` (did you mean "resource_deps"?)`,
		"banana":       "",
		"x":            "",
	} {
		if got := DidYouMean(word, candidates); got != want {
			t.Errorf("DidYouMean(%q) = %q, want %q", word, got, want)
		}
	}
}
