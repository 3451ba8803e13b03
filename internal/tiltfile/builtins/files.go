package builtins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
)

func fileBuiltins() []*Builtin {
	return append([]*Builtin{
		lang.Returning("blob", "local", "Runs a command now and returns its standard output. A non-zero exit fails the load. "+
			"The files that it reads are not watched.", (*evaluation).local),
		lang.Returning("str", "shlex.quote", "Quotes text as one word of a shell command.", (*evaluation).quote),
		lang.Returning("blob", "read_file", "Reads and watches a file. Text comes back as UTF-8 with LF line ends, however it was saved.", (*evaluation).readFile),
		lang.Returning("blob", "blob", "Marks a string as content, so that it is not taken for a path.", (*evaluation).blob),
		lang.Func("watch_file", "Reloads the Tiltfile when a file, or anything in a folder, changes.", (*evaluation).watchFile),
		lang.Returning("list[str]", "listdir", "Lists the files of a folder, sorted, as absolute paths. A missing folder has none.", (*evaluation).listdir),
		lang.Returning("git.Repo", "local_git_repo", "Names the root of a Git checkout. The result can stand for a path, and `.paths(rel)` joins one to it.", (*evaluation).localGitRepo),
	}, dataBuiltins()...)
}

type readFileArgs struct {
	Path    lang.Path  `arg:"paths,required" doc:"One file."`
	Default *lang.Text `arg:"default" doc:"What to return if the file is missing."`
}

func (e *evaluation) readFile(a *readFileArgs) (starlark.Value, error) {
	data, err := e.Files.Read(string(a.Path))
	if errors.Is(err, fs.ErrNotExist) && a.Default != nil {
		data, err = []byte(*a.Default), nil
	}
	// Binary data must come through untouched.
	if text, err := textfile.Decode(data); err == nil && utf8.Valid(text) {
		data = text
	}
	return lang.Blob{Text: string(data), Origin: string(a.Path)}, err
}

// readSource returns the text of a file or blob, and what to call it in messages.
func (e *evaluation) readSource(s lang.Source) (text, name string, err error) {
	if s.Path != "" {
		data, err := e.Files.Text(s.Path)
		e.checkEncoding(s.Path, data)
		return string(data), s.Path, err
	}
	data, err := textfile.Decode([]byte(s.Blob.Text))
	return string(data), s.Blob.Origin, err
}

type blobArgs struct {
	Input lang.Text `arg:"input,required" doc:"The content."`
}

func (e *evaluation) blob(a *blobArgs) (starlark.Value, error) {
	return lang.Blob{Text: string(a.Input), Origin: "<blob>"}, nil
}

type watchFileArgs struct {
	Path lang.Path `arg:"paths,required" doc:"One file or folder. It need not exist yet."`
}

func (e *evaluation) watchFile(a *watchFileArgs) error {
	e.Files.Watch(string(a.Path))
	return nil
}

type listdirArgs struct {
	Dir       lang.Path `arg:"dir,required" doc:"The folder."`
	Recursive bool      `arg:"recursive" default:"False" doc:"Also lists the folders below it, and watches them all."`
}

func (e *evaluation) listdir(a *listdirArgs) (starlark.Value, error) {
	root := string(a.Dir)
	if a.Recursive {
		e.Files.Watch(root)
	}
	if !hostpath.IsDir(root) {
		return lang.List(nil), nil
	}
	root += string(filepath.Separator) // follows a root that is a link
	var files []string
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !d.IsDir():
			files = append(files, path)
		case path != root && !a.Recursive:
			return fs.SkipDir
		}
		return e.ctx.Err()
	})
	slices.Sort(files)
	return lang.List(files), err
}

type localGitRepoArgs struct {
	Path lang.Path `arg:"paths,required" doc:"A folder that holds .git."`
}

func (e *evaluation) localGitRepo(a *localGitRepoArgs) (starlark.Value, error) {
	if _, err := os.Stat(filepath.Join(string(a.Path), ".git")); err != nil {
		return nil, fmt.Errorf("%s isn't a valid git repo: it has no .git", a.Path)
	}
	return lang.GitRepo{Dir: string(a.Path)}, nil
}
