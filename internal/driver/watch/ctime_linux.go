package watch

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime is when a file was last written or moved here, whatever its modification time claims.
func changeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}
