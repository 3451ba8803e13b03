package v1alpha1

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// VolumeKind is the sort of storage that a volume's URI names.
type VolumeKind int

// The kinds of volume.
const (
	VolumeInvalid VolumeKind = iota
	VolumeFromSet
	VolumeScratch
	VolumeSecret
	VolumeKubernetesSecret
	VolumeHost
	VolumeCloud
)

// Source splits the URI into its kind and the name or path that follows.
func (v WorkloadVolume) Source() (VolumeKind, string) {
	for _, form := range []struct {
		prefix string
		kind   VolumeKind
	}{
		{"cpln://volumeset/", VolumeFromSet}, {"scratch://", VolumeScratch}, {"cpln://secret/", VolumeSecret},
		{"k8s://secret/", VolumeKubernetesSecret}, {"host://", VolumeHost},
		{"s3://", VolumeCloud}, {"gs://", VolumeCloud}, {"azureblob://", VolumeCloud}, {"azurefs://", VolumeCloud},
	} {
		if name, ok := strings.CutPrefix(v.URI, form.prefix); ok && name != "" {
			return form.kind, name
		}
	}
	return VolumeInvalid, ""
}

// ParseWorkloadLink reads //gvc/G/workload/N, /org/O/gvc/G/workload/N or
// //workload/N. The last has no GVC.
func ParseWorkloadLink(link string) (gvc, name string, ok bool) {
	parts := strings.Split(link, "/")
	switch {
	case len(parts) > 3 && parts[0] == "" && parts[1] == "org":
		parts = parts[3:]
	case len(parts) > 2 && parts[0] == "" && parts[1] == "":
		parts = parts[2:]
	default:
		return "", "", false
	}
	if len(parts) == 4 && parts[0] == "gvc" {
		gvc, parts = parts[1], parts[2:]
	}
	if len(parts) != 2 || parts[0] != "workload" || parts[1] == "" {
		return "", "", false
	}
	return gvc, parts[1], true
}

// ParseCIDR reads a range of addresses, or one address.
func ParseCIDR(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Prefix(addr.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

// ParseSchedule reads a job's schedule. Give the result times in UTC.
func ParseSchedule(text string) (cron.Schedule, error) {
	// The library would take these as a time zone, and panics on some of them.
	if strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ=") {
		return nil, errors.New("schedules are always in UTC")
	}
	return cron.ParseStandard(text)
}

// ParseReplicaBound reads a count, which may be quoted, or a percentage.
func ParseReplicaBound(v intstr.IntOrString) (n int, percent bool, err error) {
	digits, percent := strings.CutSuffix(v.String(), "%")
	n, err = strconv.Atoi(digits)
	if err != nil || n < 0 {
		return 0, false, errors.New("must be a count such as 1, or a percentage such as 25%")
	}
	return n, percent, nil
}
