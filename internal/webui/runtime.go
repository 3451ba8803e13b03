package webui

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/joust-dev/joust/internal/pace"
)

// cpuProfileLength is how long a CPU profile samples.
const cpuProfileLength = 5 * time.Second

// dumpRuntime reports what the daemon holds once its garbage is collected.
func (s *Server) dumpRuntime(w http.ResponseWriter, r *http.Request) error {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	body, err := json.Marshal(map[string]uint64{
		"goroutines": uint64(runtime.NumGoroutine()), "heapBytes": memory.HeapAlloc, "logBytes": uint64(s.Backend.Logs(r.Context()).Size()),
	})
	if err != nil {
		return err
	}
	return write(w, "application/json", body)
}

// dumpProfile answers `go tool pprof`.
func (s *Server) dumpProfile(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "application/octet-stream")
	name := r.PathValue("name")
	if profile := pprof.Lookup(name); profile != nil {
		return profile.WriteTo(w, 0)
	}
	if name != "cpu" {
		return fmt.Errorf("there is no profile %q: use cpu, heap, allocs or goroutine", name)
	}
	if err := pprof.StartCPUProfile(w); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	pace.Sleep(r.Context(), cpuProfileLength)
	return nil
}
