package node

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

// clusterLabel marks all that the engine holds for one cluster.
const clusterLabel = "dev.joust.cluster"

// containers holds each box as a container, with a volume for its storage, on a network of the cluster's own.
type containers struct {
	Cluster
	// imaging keeps nodes that start together from each making the image.
	imaging sync.Mutex
}

// EngineAnswers reports whether the docker command reaches an engine.
func EngineAnswers(ctx context.Context, env []string) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := (&containers{Cluster: Cluster{Env: env}}).docker(ctx, nil, "version")
	return err == nil
}

func (d *containers) docker(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, lookPath(d.Env, "docker"), args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = d.Env, stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	if args[0] == "logs" {
		out = append(out, stderr.Bytes()...)
	}
	return strings.TrimSpace(string(out)), nil
}

func (d *containers) run(ctx context.Context, args ...string) error {
	_, err := d.docker(ctx, nil, args...)
	return err
}

// prefix starts the names of the cluster's containers and volumes.
func (d *containers) prefix() string { return "joust-" + d.Name + "-" }
func (d *containers) label() string  { return clusterLabel + "=" + d.Name }

func (d *containers) network(ctx context.Context) (netip.Prefix, error) {
	name := d.prefix() + "net"
	inspect := func() (netip.Prefix, error) {
		subnet, err := d.docker(ctx, nil, "network", "inspect", "-f", "{{(index .IPAM.Config 0).Subnet}}", name)
		if err != nil {
			return netip.Prefix{}, err
		}
		return netip.ParsePrefix(subnet)
	}
	if own, _ := d.docker(ctx, nil, "network", "ls", "-q", "-f", "label="+d.label()); own != "" {
		return inspect()
	}
	// Containers can choose addresses only in a range that was given by hand, so the engine's choice is given back to it.
	var failure error
	for range 5 { // another network may take the range in between
		_ = d.run(ctx, "network", "create", name)
		subnet, err := inspect()
		if err != nil {
			return subnet, err
		}
		if err := d.run(ctx, "network", "rm", name); err != nil {
			return subnet, err
		}
		if failure = d.run(ctx, "network", "create", "--label", d.label(), "--subnet", subnet.String(), name); failure == nil {
			return subnet, nil
		}
	}
	return netip.Prefix{}, failure
}

func (d *containers) start(ctx context.Context, l launch) (err error) {
	if l.image == "" {
		if l.image, err = d.image(ctx); err != nil {
			return err
		}
	}
	name := d.prefix() + l.name
	if err := d.stop(ctx, l.name); err != nil {
		return err
	}
	if err := d.run(ctx, "volume", "create", "--label", d.label(), name); err != nil {
		return err
	}
	args := []string{"create", "--name", name, "--label", d.label(), "--tmpfs", "/run:exec", "--tmpfs", "/tmp",
		"--tmpfs", "/var/log", "--volume", name + ":" + box.Root, "--network", d.prefix() + "net", "--ip", l.address.String(), "--entrypoint", "joust"}
	// Less than --privileged, which an engine that itself lacks a capability cannot grant.
	for _, capability := range []string{"SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH", "SYSLOG", "IPC_LOCK", "SYS_NICE"} {
		args = append(args, "--cap-add", capability)
	}
	for _, confinement := range []string{"seccomp", "apparmor", "systempaths"} {
		args = append(args, "--security-opt", confinement+"=unconfined")
	}
	for inner, outer := range l.published {
		args = append(args, "--publish", fmt.Sprintf("127.0.0.1:%d:%d", outer, inner))
	}
	if err := d.run(ctx, append(args, l.image, box.Command)...); err != nil {
		return err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for file, content := range l.files {
		if err := addFile(archive, "joust/"+file, 0o600, content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if _, err := d.docker(ctx, &files, "cp", "-", name+":"+box.Root); err != nil {
		return err
	}
	return d.run(ctx, "start", name)
}

// list returns the id of the box's container, or "". An error means that the engine did not say.
func (d *containers) list(ctx context.Context, name string, flags ...string) (string, error) {
	return d.docker(ctx, nil, append([]string{"ps", "-q", "-f", "name=^" + d.prefix() + name + "$"}, flags...)...)
}

func (d *containers) running(ctx context.Context, name string) bool {
	id, _ := d.list(ctx, name)
	return id != ""
}

func (d *containers) wait(ctx context.Context, name string) error {
	for ctx.Err() == nil {
		// An engine that is restarting says nothing of the container yet.
		if id, err := d.list(ctx, name); err == nil && (id == "" || d.run(ctx, "wait", id) == nil) {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (d *containers) stop(ctx context.Context, name string) error {
	id, err := d.list(ctx, name, "--all")
	if err != nil || id == "" {
		return err
	}
	return d.run(ctx, "rm", "--force", id)
}

func (d *containers) remove(ctx context.Context, name string) error {
	if err := d.stop(ctx, name); err != nil {
		return err
	}
	return d.run(ctx, "volume", "rm", "--force", d.prefix()+name)
}

func (d *containers) boxes(ctx context.Context) (names []string, err error) {
	volumes, err := d.docker(ctx, nil, "volume", "ls", "-q", "-f", "label="+d.label())
	for volume := range strings.FieldsSeq(volumes) {
		names = append(names, strings.TrimPrefix(volume, d.prefix()))
	}
	return names, err
}

func (d *containers) log(ctx context.Context, name, program string) string {
	if program == "" {
		log, _ := d.docker(ctx, nil, "logs", "--tail", "20", d.prefix()+name)
		return lastLines([]byte(log))
	}
	archived, _ := d.docker(ctx, nil, "cp", d.prefix()+name+":"+box.LogDir+"/"+program+".log", "-")
	archive := tar.NewReader(strings.NewReader(archived))
	_, _ = archive.Next()
	log, _ := io.ReadAll(archive)
	return lastLines(log)
}

func (d *containers) release(ctx context.Context) error {
	id, err := d.docker(ctx, nil, "network", "ls", "-q", "-f", "name=^"+d.prefix()+"net$")
	if err != nil || id == "" {
		return err
	}
	return d.run(ctx, "network", "rm", id)
}
