package cli

import (
	"flag"
	"io"
	"log"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

// routeLibraryLogs silences libraries, whose internal errors mean nothing to users and
// would tear the terminal UI, unless a level is given. net/http uses the standard logger.
func routeLibraryLogs(level int) error {
	if level <= 0 {
		klog.SetLogger(logr.Discard())
		log.SetOutput(io.Discard)
		logrus.SetOutput(io.Discard)
		grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
		return nil
	}
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	return flags.Set("v", strconv.Itoa(level))
}
