package panics

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestPanicBecomesAnErrorThatNamesItsPlace(t *testing.T) {
	err := Catch(func() error { panic("out of cheese") })
	if err == nil || !strings.Contains(err.Error(), "out of cheese") || !strings.Contains(err.Error(), "panics_test.go") {
		t.Errorf("a panic gave %v", err)
	}
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("an error became %v", err)
	}
}
