// Package version says which joust this is.
package version

// Tilt is the version of Tilt whose behaviour joust matches.
const Tilt = "0.37.6"

// Release builds set these with the linker's -X.
var (
	// Joust is this program's version.
	Joust = "0.1.0"
	// Date is the day of the release.
	Date = "2026-12-25"
)
