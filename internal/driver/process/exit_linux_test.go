package process

import (
	"io"
	"os"
	"runtime/pprof"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWaitingChildrenHoldNoThreads(t *testing.T) {
	fd, err := unix.PidfdOpen(os.Getpid(), unix.PIDFD_NONBLOCK)
	if err != nil {
		t.Skipf("this kernel cannot poll for the end of a process: %v", err)
	}
	_ = unix.Close(fd)
	const children = 100
	r := newRunner(t)
	before := pprof.Lookup("threadcreate").Count()
	for range children {
		if _, err := r.Start(t.Context(), Command{Args: []string{"sleep", "1000"}, Stdout: io.Discard}); err != nil {
			t.Fatal(err)
		}
	}
	if added := pprof.Lookup("threadcreate").Count() - before; added >= children*3/4 {
		t.Errorf("%d threads for %d children", added, children)
	}
}
