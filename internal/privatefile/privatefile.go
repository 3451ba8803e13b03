// Package privatefile writes files that only this user can read, and that no reader sees half written.
package privatefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file in one step. It makes the folders that are missing.
func Write(path string, data []byte) error {
	return place(path, data, os.Rename)
}

// Create is Write, but leaves a file that exists, so processes that start together agree on one content.
func Create(path string, data []byte) error {
	return place(path, data, func(draft, path string) error {
		if err := os.Link(draft, path); err == nil || errors.Is(err, fs.ErrExist) {
			return nil
		}
		return os.Rename(draft, path) // this file system has no links
	})
}

func place(path string, data []byte, move func(draft, path string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it is gone already after a rename
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return move(draft.Name(), path)
}
