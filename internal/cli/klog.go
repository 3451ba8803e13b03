package cli

import (
	"flag"
	"strconv"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// routeKlog silences the Kubernetes libraries, whose internal errors mean nothing to users, unless a level is given.
func routeKlog(level int) error {
	if level <= 0 {
		klog.SetLogger(logr.Discard())
		return nil
	}
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	return flags.Set("v", strconv.Itoa(level))
}
