//go:build !linux && !darwin

package buildcontext

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
