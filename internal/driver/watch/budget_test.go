package watch

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestBudgetFollowsAFolderThatGrows(t *testing.T) {
	dir, b := t.TempDir(), newBudget(1)
	if !b.reserve(dir) {
		t.Fatal("an empty folder was refused")
	}
	for i := range overdraft {
		if !b.follow(filepath.Join(dir, strconv.Itoa(i)), true) {
			t.Fatalf("entry %d was refused", i)
		}
	}
	if !b.follow(filepath.Join(dir, "0"), false) || !b.follow(filepath.Join(dir, "0"), true) {
		t.Error("replacing an entry was refused")
	}
	if b.follow(filepath.Join(dir, "one more"), true) {
		t.Error("the folder may grow without end")
	}
	if b.release(dir); b.left != 1 {
		t.Errorf("%d descriptors are left of 1", b.left)
	}
}

func TestBudgetRefusesAFolderWithADanglingLink(t *testing.T) {
	dir, b := t.TempDir(), newBudget(10)
	link := filepath.Join(dir, ".#notes")
	must(t, os.Symlink("notes", link))
	if b.follow(link, true) || b.reserve(dir) {
		t.Error("it was left to kqueue")
	}
	must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600))
	if !b.reserve(dir) {
		t.Error("it was refused with the link whole")
	}
}
