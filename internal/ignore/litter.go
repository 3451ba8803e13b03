package ignore

import (
	"path/filepath"
	"strings"
)

var litterNames = []string{
	"*___jb_old___", "*___jb_tmp___", // JetBrains
	".#*", "#*#", "flymake_*.*", // Emacs
	"4913", "*~", ".*.sw[pxon]", // Vim
	".*.kate-swp",
	"*-go-tmp-umask",
}

// IsEditorLitter reports whether path is one of the temporary files that
// editors and tools make beside real ones. Watches never report them.
func IsEditorLitter(path string) bool {
	name := filepath.Base(path)
	if name == ".idea" || strings.Contains(path, separator+".idea"+separator) {
		return true
	}
	for _, pattern := range litterNames {
		if matched, _ := filepath.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
