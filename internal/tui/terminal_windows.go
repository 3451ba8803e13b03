package tui

// guardTerminal does nothing on Windows: only a panic in the UI's own code restores the console.
func guardTerminal() (release func()) { return func() {} }

// askBackground does not ask on Windows, so the theme follows the console's palette.
func askBackground() string { return "" }

// inForeground is always true: Windows has no background jobs.
func inForeground() bool { return true }
