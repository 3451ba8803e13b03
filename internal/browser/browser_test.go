package browser

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenNamesWhatIsWrong(t *testing.T) {
	t.Setenv("BROWSER", filepath.Join(t.TempDir(), "missing"))
	for address, want := range map[string]string{
		"file:///notes.txt":   "only http and https",
		"javascript:alert(1)": "only http and https",
		"localhost:8080":      "cannot open http://localhost:8080",
	} {
		if err := Open(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) = %v, want an error with %q", address, err, want)
		}
	}
}
