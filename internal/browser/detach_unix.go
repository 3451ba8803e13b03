//go:build unix

package browser

import (
	"os/exec"
	"syscall"
)

// detach keeps the browser off our terminal, and alive when that closes.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
