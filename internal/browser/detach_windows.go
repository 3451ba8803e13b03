package browser

import "os/exec"

// detach has nothing to do: Windows starts the browser as a program of its own.
func detach(*exec.Cmd) {}
