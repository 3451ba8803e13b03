package cli

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestReferenceIsCurrent(t *testing.T) {
	var want bytes.Buffer
	if err := writeCLIReference(&want, newRootCommand("joust")); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../docs/reference/cli.md"); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Error("docs/reference/cli.md is stale: run `go run ./cmd/joust dump cli-docs --dir docs/reference`")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range visibleCommands(newRootCommand("joust")) {
		if !strings.Contains(cmd.Example, cmd.Name()) {
			t.Errorf("the help of %q has no example of it", cmd.CommandPath())
		}
	}
}
