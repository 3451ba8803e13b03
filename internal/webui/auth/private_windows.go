package auth

import "io/fs"

// isPrivate trusts the access list of the user's profile folder, as Windows has no mode bits.
func isPrivate(fs.FileInfo) bool { return true }
