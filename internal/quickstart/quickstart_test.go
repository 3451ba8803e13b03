package quickstart

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheUsualPaceReturnsAfterTheFirstCollection(t *testing.T) {
	want := uint64(100)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	if metrics.Read(percent); os.Getenv("GOGC") != "" {
		want = percent[0].Value.Uint64() // the user's choice stays
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		runtime.GC()
		if metrics.Read(percent); percent[0].Value.Uint64() == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("GOGC is %d, want %d", percent[0].Value.Uint64(), want)
		}
	}
}
