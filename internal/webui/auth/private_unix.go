//go:build !windows

package auth

import "io/fs"

func isPrivate(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }
