package buildcontext

import (
	"iter"
	"slices"
)

// Files is the result of a Scan, in its order.
type Files []File

// Changed lists the paths that were added or removed, or whose content, mode or link differs.
func Changed(before, after Files) []string {
	return differing(before, after, (*File).sameContent)
}

// Touched is Changed plus the files that were written again with the same content.
func Touched(before, after Files) []string {
	return differing(before, after, func(a, b *File) bool { return a.sameContent(b) && a.sameStat(b) })
}

// Settled returns what a build that ran between two scans is known to have read.
// A file that was touched meanwhile will count as changed against any later scan.
func Settled(before, after Files) Files {
	settled := make(Files, 0, len(before))
	for a, b := range pairs(before, after) {
		switch {
		case a == nil:
			settled = append(settled, File{Path: b.Path, Size: -1})
		case b == nil || !a.sameContent(b) || !a.sameStat(b):
			settled = append(settled, File{Path: a.Path, Size: -1})
		default:
			settled = append(settled, *b)
		}
	}
	return settled
}

// From returns the files from path on, so that its content follows it.
func (files Files) From(path string) Files {
	at, _ := slices.BinarySearchFunc(files, path, func(f File, path string) int { return comparePaths(f.Path, path) })
	return files[at:]
}

func (f *File) sameContent(other *File) bool {
	return f.Mode == other.Mode && f.Size == other.Size && f.Hash == other.Hash && f.Link == other.Link && f.Closed == other.Closed &&
		(f.Hash != 0 || !f.Mode.IsRegular() || f.sameStat(other))
}

func (f *File) sameStat(other *File) bool {
	return f.Size == other.Size && f.ModTime == other.ModTime && f.ChangeTime == other.ChangeTime
}

func differing(before, after Files, same func(a, b *File) bool) []string {
	var paths []string
	for a, b := range pairs(before, after) {
		switch {
		case a == nil:
			paths = append(paths, b.Path)
		case b == nil || !same(a, b):
			paths = append(paths, a.Path)
		}
	}
	return paths
}

// pairs yields each path's entry in both lists, or nil where one has none.
func pairs(as, bs Files) iter.Seq2[*File, *File] {
	return func(yield func(a, b *File) bool) {
		for len(as) > 0 || len(bs) > 0 {
			order := len(bs) - len(as)
			if len(as) > 0 && len(bs) > 0 {
				order = comparePaths(as[0].Path, bs[0].Path)
			}
			var a, b *File
			if order <= 0 {
				a, as = &as[0], as[1:]
			}
			if order >= 0 {
				b, bs = &bs[0], bs[1:]
			}
			if !yield(a, b) {
				return
			}
		}
	}
}
