package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/api/types/registry"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/usererr"
)

// classicDockerfile must not clash with a file of the context.
const classicDockerfile = ".joust.Dockerfile"

// buildClassic sends the whole context as an archive, for engines without BuildKit.
func buildClassic(ctx context.Context, api *client.Client, o BuildOptions, request client.ImageBuildOptions, p *progress) (string, error) {
	if len(o.Secrets) > 0 || len(o.SSH) > 0 {
		return "", &usererr.Error{What: "secret and ssh need BuildKit", Next: "Unset DOCKER_BUILDKIT, or use an engine that has BuildKit."}
	}
	request.Version, request.Dockerfile = build.BuilderV1, classicDockerfile
	request.AuthConfigs = map[string]registry.AuthConfig{}
	for _, base := range o.BaseImages {
		login, err := o.env.credentials(ctx, base.Host())
		if err != nil {
			p.printf("warning: %v\n", err) // a public or local image needs no login
		}
		request.AuthConfigs[login.ServerAddress] = login
	}

	archive, writer := io.Pipe()
	archived := make(chan error, 1)
	go func() {
		err := panics.Catch(func() error { return writeArchive(ctx, writer, o) })
		archived <- err
		_ = writer.CloseWithError(err)
	}()
	response, err := api.ImageBuild(ctx, archive, request)
	var id string
	if err == nil {
		steps := classicSteps{progress: p}
		err = readMessages(response.Body, func(message jsonstream.Message) {
			id = cmp.Or(builtID(message), id)
			steps.read(message.Stream)
		})
		steps.end(err)
	}
	_ = archive.Close()
	if failure := <-archived; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return "", failure
	}
	return id, err
}

func writeArchive(ctx context.Context, w io.Writer, o BuildOptions) error {
	archive := tar.NewWriter(w)
	source := contextFS{dir: o.ContextDir, files: o.Files}
	var ignoreFile string
	err := source.Walk(ctx, "", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name == ".dockerignore" {
			ignoreFile = name
		}
		return archiveFile(archive, source, name, entry)
	})
	if err != nil {
		return err
	}
	if err := archiveText(archive, classicDockerfile, o.Dockerfile); err != nil {
		return err
	}
	// The engine hides from COPY the Dockerfile and ignore file that the ignore file names. The later entry wins.
	patterns := ".dockerignore"
	if ignoreFile != "" {
		if patterns, err = readAll(source, ignoreFile); err != nil {
			return err
		}
	}
	return errors.Join(archiveText(archive, ".dockerignore", patterns+"\n"+classicDockerfile+"\n"), archive.Close())
}

func readAll(source contextFS, name string) (string, error) {
	file, err := source.Open(name)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(file)
	return string(data), errors.Join(err, file.Close())
}

func archiveText(archive *tar.Writer, name, text string) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
		return err
	}
	_, err := io.WriteString(archive, text)
	return err
}

func archiveFile(archive *tar.Writer, source contextFS, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, source.files.From(filepath.Join(source.dir, name))[0].Link)
	if err != nil {
		return err
	}
	header.Name = filepath.ToSlash(name)
	if !info.Mode().IsRegular() {
		return archive.WriteHeader(header)
	}
	file, err := source.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // removed since the scan; the watcher reports that
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	if errors.Is(err, io.EOF) {
		return errors.New(name + " was cut short while it was being sent to Docker")
	}
	return err
}

// classicSteps finds the steps in the classic builder's text.
type classicSteps struct {
	progress *progress
	count    int
	cached   bool
}

func (s *classicSteps) read(text string) {
	position, instruction, isStep := strings.Cut(strings.TrimSpace(text), " : ")
	switch position, numbered := strings.CutPrefix(position, "Step "); {
	case isStep && numbered:
		s.end(nil)
		s.count, s.cached = s.count+1, false
		s.progress.start(strconv.Itoa(s.count), "["+position+"] "+instruction, time.Now())
	case strings.HasPrefix(text, " ---> "):
		s.cached = s.cached || strings.Contains(text, "Using cache")
	case text != "\n" && !strings.HasPrefix(text, "Removing intermediate container") && !strings.HasPrefix(text, "Successfully built"):
		s.progress.output(strconv.Itoa(s.count), []byte(text))
	}
}

func (s *classicSteps) end(err error) {
	var failure string
	if err != nil {
		failure = err.Error()
	}
	s.progress.finish(strconv.Itoa(s.count), time.Now(), s.cached, failure)
}
