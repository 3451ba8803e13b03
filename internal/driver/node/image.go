package node

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// imagePlugins is the folder of the CNI plugins in a node image.
const imagePlugins = "/opt/cni/bin"

// image returns the name of an image of the installed programs and this one, and makes it if the engine lacks it.
// The programs are an image of their own, since they are large and change less often.
func (d *containers) image(ctx context.Context) (string, error) {
	d.imaging.Lock()
	defer d.imaging.Unlock()
	files, err := imageFiles(ctx, d.Env, d.Joust)
	if err != nil {
		return "", err
	}
	base, err := d.build(ctx, "joust-node-programs", "scratch", files)
	if err != nil {
		return "", err
	}
	return d.build(ctx, "joust-node", base, map[string]string{"/bin/joust": d.Joust})
}

// build returns an image of files on top of base, and removes its unused predecessors if it had to make it.
func (d *containers) build(ctx context.Context, repository, base string, files map[string]string) (string, error) {
	identity := sha256.New()
	fmt.Fprintln(identity, base)
	for _, target := range slices.Sorted(maps.Keys(files)) {
		info, err := os.Stat(files[target])
		if err != nil {
			return "", err
		}
		fmt.Fprintln(identity, target, info.Size(), info.ModTime().UnixNano())
	}
	name := fmt.Sprintf("%s:%.8x", repository, identity.Sum(nil))
	if d.run(ctx, "image", "inspect", name) == nil {
		return name, nil
	}
	older, _ := d.docker(ctx, nil, "images", "--format", "{{.Repository}}:{{.Tag}}", repository)
	for image := range strings.FieldsSeq(older) {
		_ = d.run(ctx, "rmi", image) // the engine refuses one that is in use
	}
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() { writer.CloseWithError(writeImage(writer, base, files)) }()
	_, err := d.docker(ctx, reader, "build", "--quiet", "--tag", name, "-")
	return name, err
}

// imageFiles maps each path in the image to the file that goes there: programs, and the libraries that they and self load.
func imageFiles(ctx context.Context, env []string, self string) (map[string]string, error) {
	files := map[string]string{}
	for _, group := range programs {
		for _, name := range group.names {
			files["/bin/"+name] = lookPath(env, name)
		}
	}
	for _, name := range networkPlugins {
		files[imagePlugins+"/"+name] = filepath.Join(pluginDir(env), name)
	}
	for _, pattern := range []string{"/usr/lib*/xtables/*", "/usr/lib/*/xtables/*", "/etc/ssl/certs/ca-certificates.crt", "/etc/protocols"} {
		found, _ := filepath.Glob(pattern)
		for _, path := range found {
			files[path] = path
		}
	}
	// ldd fails for the files that load nothing, and still lists the others' libraries.
	listing, err := exec.CommandContext(ctx, "ldd", slices.AppendSeq([]string{self}, maps.Values(files))...).Output()
	if len(listing) == 0 {
		return nil, fmt.Errorf("listing the libraries of the node's programs with ldd: %w", err)
	}
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "\t") && len(fields) >= 2 && filepath.IsAbs(fields[len(fields)-2]) {
			library := fields[len(fields)-2] // the last field is its address
			files[filepath.Clean(library)] = library
		}
	}
	return files, nil
}

// writeImage writes a build context. An import would do, but for the engine's slow compression of it.
func writeImage(w io.Writer, base string, files map[string]string) error {
	archive := tar.NewWriter(w)
	for name, content := range map[string]string{
		"Dockerfile":      "FROM " + base + "\nCOPY root /\nENV PATH=/bin\n",
		"root/etc/passwd": "root:x:0:0::/:/bin/sh\n", "root/etc/group": "root:x:0:\n",
	} {
		if err := addFile(archive, name, 0o644, []byte(content)); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(&tar.Header{Name: "root/var/run", Typeflag: tar.TypeSymlink, Linkname: "/run"}); err != nil {
		return err
	}
	for target, source := range files {
		content, err := os.ReadFile(source)
		if err == nil {
			err = addFile(archive, "root"+target, 0o755, content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
