// Package quickstart, when imported, puts the first garbage collection off.
//
// The libraries allocate about 6 MB as they initialize. By default that costs every command
// two collections, a fifth of its processor time. The package imports almost nothing, so that
// Go initializes it before them.
package quickstart

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstPercent lets the heap reach 12 MB, which most commands never do.
const firstPercent = 300

func init() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstPercent)
	// The first collection frees this value. A tiny one could share its block with live ones.
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
