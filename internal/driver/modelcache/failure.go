package modelcache

import (
	"errors"
	"fmt"
	"syscall"
)

// Reason is the cause of a Failure in one word.
type Reason string

// The reasons.
const (
	NotFound       Reason = "NotFound"
	Unauthorized   Reason = "Unauthorized"
	Refused        Reason = "Refused"
	Unreachable    Reason = "Unreachable"
	DigestMismatch Reason = "DigestMismatch"
	UnsafePath     Reason = "UnsafePath"
	DiskFull       Reason = "DiskFull"
	CacheError     Reason = "CacheError"
)

// Failure is an error that trying again at once would not mend.
type Failure struct {
	Reason  Reason
	Message string
}

func (f *Failure) Error() string { return f.Message }

func failure(reason Reason, format string, args ...any) error {
	return &Failure{reason, fmt.Sprintf(format, args...)}
}

// onDisk makes a Failure of an error from the cache's own files.
func onDisk(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return failure(DiskFull, "%v. Free some space, as with `joust models prune`; the download goes on from where it stopped", err)
	}
	return failure(CacheError, "%v. XDG_CACHE_HOME moves the cache", err)
}
