//go:build linux

package main

import (
	"os"
	"os/signal"
	"syscall"
)

// pause holds a pod's namespaces open until it is told to end.
func pause([]string) error {
	signal.Ignore(syscall.SIGCHLD) // the kernel then reaps the orphans of a shared process namespace
	end := make(chan os.Signal, 1)
	signal.Notify(end, syscall.SIGTERM, syscall.SIGINT)
	<-end
	return nil
}
