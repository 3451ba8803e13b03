package process

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// awaitExit parks the goroutine in the runtime's poller until the child has
// exited, because a blocking wait would hold an OS thread for each server. On
// kernels before 5.10 it returns at once and that wait does block.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	f := os.NewFile(uintptr(fd), "pidfd")
	defer func() { _ = f.Close() }()
	conn, err := f.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(uintptr) bool {
		for {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return n != 0
			}
		}
	})
}
