//go:build !linux

package process

// awaitExit leaves the waiting to exec.Cmd.Wait, which holds a thread.
func awaitExit(int) {}
