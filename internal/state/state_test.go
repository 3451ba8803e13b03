package state

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func open(t *testing.T, path string) (*Store, *strings.Builder) {
	var warnings strings.Builder
	s := New(path, func(format string, args ...any) { fmt.Fprintf(&warnings, format, args...) })
	t.Cleanup(s.Close)
	return s, &warnings
}

func saved(t *testing.T, bucket, key string, value any) (path string, data []byte) {
	path = filepath.Join(t.TempDir(), "sub", "state.db")
	s, _ := open(t, path)
	s.Save(bucket, key, value)
	s.Close()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, data
}

func TestValuesOutliveTheStore(t *testing.T) {
	path, _ := saved(t, "images", "api", "tag")
	s, warnings := open(t, path)
	var got string
	if !s.Load("images", "api", &got) || got != "tag" || s.Load("images", "web", &got) || warnings.Len() > 0 {
		t.Errorf("got %q with warnings %q", got, warnings)
	}
	if s.Delete("images", "api"); len(s.Keys("images")) > 0 {
		t.Error("the value was not deleted")
	}
}

func TestDamagedStateIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"garbage":   func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
		"truncated": func(data []byte) []byte { return data[:2*os.Getpagesize()+10] },
		"value":     func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(`"tag"`), []byte(`"tag{`)) },
	} {
		t.Run(name, func(t *testing.T) {
			path, data := saved(t, "images", "api", "tag")
			if err := os.WriteFile(path, damage(data), 0o600); err != nil {
				t.Fatal(err)
			}
			s, warnings := open(t, path)
			var got string
			if s.Load("images", "api", &got) || !strings.Contains(warnings.String(), "set aside") {
				t.Fatalf("got %q with warnings %q", got, warnings)
			}
			if s.Save("images", "api", "new"); !s.Load("images", "api", &got) {
				t.Errorf("a fresh file is not in use: %s", warnings)
			}
		})
	}
}

func TestNewerStateIsLeftUntouched(t *testing.T) {
	path, before := saved(t, string(metaBucket), string(formatKey), FormatVersion+1)
	s, warnings := open(t, path)
	s.Save("images", "api", "tag")
	s.Close()
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) || !strings.Contains(warnings.String(), "newer joust") {
		t.Errorf("the file changed, or the warning is not there: %q", warnings)
	}
}
