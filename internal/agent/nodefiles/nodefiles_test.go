package nodefiles

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestCopyIsWholeOrAbsent(t *testing.T) {
	source, target := filepath.Join(t.TempDir(), "my model"), filepath.Join(t.TempDir(), "copy")
	var packed bytes.Buffer
	if err := os.CopyFS(source, fstest.MapFS{"deep/weights é": {Data: []byte("one\ntwo")}}); err != nil {
		t.Fatal(err)
	}
	if err := Pack(&packed, source); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []string{packed.String()[:packed.Len()-1], "\"../out\" 644 0\n\n"} {
		err := Unpack(strings.NewReader(bad), target)
		if _, missing := os.Stat(target); err == nil || missing == nil {
			t.Errorf("%q was unpacked", bad)
		}
	}
	if err := Unpack(&packed, target); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(target, "my model", "deep", "weights é")); string(got) != "one\ntwo" {
		t.Errorf("the copy holds %q: %v", got, err)
	}
}
