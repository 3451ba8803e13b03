package node

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/node/box"
	"github.com/joust-dev/joust/internal/pace"
)

// clusterLabel marks all that the engine holds for one cluster.
const clusterLabel = "dev.joust.cluster"

// What the engine holds beside the boxes. No node's name has an underscore.
const doorName, networkName, sharedName = "_door", "_net", "_" + box.SharedStorage

// containers holds each box as a container, with a volume for its storage, on a network of the cluster's own.
type containers struct {
	Cluster
	engine *docker.Client
	// imaging keeps nodes that start together from each making the image.
	imaging sync.Mutex
}

// named is the engine's name of one of the cluster's containers, volumes or networks.
func (d *containers) named(name string) string  { return "joust-" + d.Name + "-" + name }
func (d *containers) labels() map[string]string { return map[string]string{clusterLabel: d.Name} }

func unlessGone(err error) error {
	if docker.IsNotFound(err) {
		return nil
	}
	return err
}

func (d *containers) network(ctx context.Context) (subnet netip.Prefix, err error) {
	name := d.named(networkName)
	err = d.engine.Do(func(api *client.Client) (err error) {
		// Containers can choose addresses only in a range that was given by hand, so the engine's choice is given back to it.
		for range 20 { // another network may take the range in between
			found, missing := api.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
			if docker.IsNotFound(missing) {
				if _, err := api.NetworkCreate(ctx, name, client.NetworkCreateOptions{}); err != nil {
					return err
				}
				continue
			} else if missing != nil {
				return missing
			}
			for _, config := range found.Network.IPAM.Config {
				if config.Subnet.Addr().Is4() {
					subnet = config.Subnet
				}
			}
			if !subnet.IsValid() || subnet.Bits() > 24 {
				return fmt.Errorf("the engine gives networks the range %s, and a cluster needs an IPv4 /24: change its default-address-pools", subnet)
			}
			if found.Network.Labels[clusterLabel] != "" {
				return nil
			}
			if _, err := api.NetworkRemove(ctx, name, client.NetworkRemoveOptions{}); err != nil {
				return err
			}
			ranges := []network.IPAMConfig{{Subnet: subnet, Gateway: address(subnet, 0).Prev()}}
			if _, err = api.NetworkCreate(ctx, name, client.NetworkCreateOptions{Labels: d.labels(), IPAM: &network.IPAM{Config: ranges}}); err == nil {
				return nil
			}
		}
		return cmp.Or(err, errors.New("the engine does not keep the cluster's network"))
	})
	return subnet, err
}

// imageFor returns the image of a box: its own, the cluster's, or one of the installed programs.
func (d *containers) imageFor(ctx context.Context, l launch) (string, error) {
	if given := cmp.Or(l.image, d.Image); given != "" {
		_, err := checkImage(ctx, d.engine, given)
		return given, err
	}
	d.imaging.Lock()
	defer d.imaging.Unlock()
	return makeImage(ctx, d.engine, d.Cluster)
}

func (d *containers) start(ctx context.Context, l launch) error {
	image, err := d.imageFor(ctx, l)
	if err != nil {
		return err
	}
	if err := d.stop(ctx, l.name); err != nil {
		return err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	for file, content := range l.files {
		err = errors.Join(err, addFile(archive, "joust/"+file, 0o600, content))
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return d.engine.Do(func(api *client.Client) error {
		for _, volume := range []string{l.name, sharedName} {
			if _, err := api.VolumeCreate(ctx, client.VolumeCreateOptions{Name: d.named(volume), Labels: d.labels()}); err != nil {
				return err
			}
		}
		if l.door != nil {
			if err := d.startDoor(ctx, api, image, l.door); err != nil {
				return err
			}
		}
		made, err := api.ContainerCreate(ctx, d.boxOptions(image, l))
		if err == nil {
			_, err = api.CopyToContainer(ctx, made.ID, client.CopyToContainerOptions{DestinationPath: box.Root, Content: &files})
		}
		if err == nil {
			_, err = api.ContainerStart(ctx, made.ID, client.ContainerStartOptions{})
		}
		return err
	})
}

func (d *containers) config(image string) *container.Config {
	return &container.Config{Image: image, Entrypoint: []string{"joust", box.Command}, Labels: d.labels(), ExposedPorts: network.PortSet{}}
}

func (d *containers) boxOptions(image string, l launch) client.ContainerCreateOptions {
	config, net := d.config(image), d.named(networkName)
	host := &container.HostConfig{
		Binds:       []string{d.named(l.name) + ":" + box.Root, d.named(sharedName) + ":" + box.VolumesDir},
		Tmpfs:       map[string]string{"/run": "exec", "/tmp": "", "/var/log": ""},
		NetworkMode: container.NetworkMode(net), PortBindings: network.PortMap{},
		// Less than privileged, which an engine that itself lacks a capability cannot grant.
		CapAdd:      []string{"SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH", "SYSLOG", "IPC_LOCK", "SYS_NICE"},
		SecurityOpt: []string{"seccomp=unconfined", "apparmor=unconfined", "label=disable"},
		MaskedPaths: []string{}, ReadonlyPaths: []string{},
	}
	for inner, outer := range l.published {
		port := network.MustParsePort(strconv.Itoa(inner))
		config.ExposedPorts[port] = struct{}{}
		host.PortBindings[port] = []network.PortBinding{{HostIP: netip.AddrFrom4([4]byte{127, 0, 0, 1}), HostPort: strconv.Itoa(outer)}}
	}
	endpoint := &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: l.address}}
	return client.ContainerCreateOptions{Name: d.named(l.name), Config: config, HostConfig: host,
		NetworkingConfig: &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{net: endpoint}}}
}

func (d *containers) startDoor(ctx context.Context, api *client.Client, image string, door *box.Door) error {
	spec, err := json.Marshal(door)
	if err != nil {
		return err
	}
	config := d.config(image)
	config.Env = []string{box.DoorVariable + "=" + string(spec)}
	made, err := api.ContainerCreate(ctx, client.ContainerCreateOptions{Name: d.named(doorName), Config: config,
		HostConfig: &container.HostConfig{NetworkMode: network.NetworkHost, CapDrop: []string{"ALL"}}})
	if err == nil {
		_, err = api.ContainerStart(ctx, made.ID, client.ContainerStartOptions{})
	}
	return err
}

func (d *containers) running(ctx context.Context, name string) (bool, error) {
	found, err := d.engine.Container(ctx, d.named(name))
	if err != nil || name != hubName || !found.Running {
		return found.Running, unlessGone(err)
	}
	door, err := d.engine.Container(ctx, d.named(doorName))
	return door.Running || docker.IsNotFound(err), unlessGone(err)
}

func (d *containers) wait(ctx context.Context, name string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan struct{}, 2)
	for _, part := range partsOf(name) {
		go func() {
			if err := d.awaitContainer(ctx, part); err == nil || part == name && docker.IsNotFound(err) {
				ended <- struct{}{}
			}
		}()
	}
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitContainer outlasts an engine that is restarting, which says nothing of the container yet.
func (d *containers) awaitContainer(ctx context.Context, name string) error {
	for {
		err := d.engine.Do(func(api *client.Client) error {
			waiting := api.ContainerWait(ctx, d.named(name), client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
			select {
			case <-waiting.Result:
				return nil
			case err := <-waiting.Error:
				return err
			}
		})
		if unlessGone(err) == nil {
			return err
		}
		if !pace.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

func (d *containers) stop(ctx context.Context, name string) error {
	for _, part := range partsOf(name) {
		if err := d.removeContainer(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

// partsOf names a box's containers. A hub comes before its door, since one that is left without is taken to need none.
func partsOf(name string) []string {
	if name == hubName {
		return []string{name, doorName}
	}
	return []string{name}
}

func (d *containers) removeContainer(ctx context.Context, name string) error {
	return d.engine.Do(func(api *client.Client) error {
		// The engine goes on with a removal that a killed daemon asked for, and refuses a second meanwhile.
		for {
			_, err := api.ContainerRemove(ctx, d.named(name), client.ContainerRemoveOptions{Force: true})
			if err == nil || !strings.Contains(err.Error(), "already in progress") {
				return unlessGone(err)
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
}

func (d *containers) remove(ctx context.Context, name string) error {
	if err := d.stop(ctx, name); err != nil {
		return err
	}
	return d.engine.Do(func(api *client.Client) error {
		_, err := api.VolumeRemove(ctx, d.named(name), client.VolumeRemoveOptions{Force: true})
		return unlessGone(err)
	})
}

func (d *containers) boxes(ctx context.Context) (names []string, err error) {
	volumes, err := docker.Ask(ctx, d.engine, func(ctx context.Context, api *client.Client) (client.VolumeListResult, error) {
		return api.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("label", clusterLabel+"="+d.Name)})
	})
	for _, volume := range volumes.Items {
		if name := strings.TrimPrefix(volume.Name, d.named("")); name != sharedName {
			names = append(names, name)
		}
	}
	return names, err
}

func (d *containers) output(ctx context.Context, name string) []byte {
	var output bytes.Buffer
	for _, part := range partsOf(name) {
		_, _ = docker.Ask(ctx, d.engine, func(ctx context.Context, api *client.Client) (int64, error) {
			stream, err := api.ContainerLogs(ctx, d.named(part), client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "20"})
			if err != nil {
				return 0, err
			}
			defer func() { _ = stream.Close() }()
			return stdcopy.StdCopy(&output, &output, stream)
		})
	}
	return output.Bytes()
}

func (d *containers) read(ctx context.Context, name, path string) []byte {
	data, _ := docker.Ask(ctx, d.engine, func(ctx context.Context, api *client.Client) ([]byte, error) {
		file, err := api.CopyFromContainer(ctx, d.named(name), client.CopyFromContainerOptions{SourcePath: path})
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Content.Close() }()
		archive := tar.NewReader(file.Content)
		if _, err := archive.Next(); err != nil {
			return nil, err
		}
		return io.ReadAll(archive)
	})
	return data
}

func (d *containers) rewrite(ctx context.Context, name, path string, text []byte) error {
	const copyLines = `while IFS= read -r line; do printf '%s\n' "$line"; done >"$0"` // a node image has no cat
	var complaint bytes.Buffer
	code, err := d.engine.Exec(ctx, d.named(name), []string{"sh", "-c", copyLines, path}, bytes.NewReader(text), &complaint, &complaint)
	if err == nil && code != 0 {
		err = fmt.Errorf("writing %s in %s: %s", path, name, &complaint)
	}
	return err
}

func (d *containers) release(ctx context.Context) error {
	if err := d.remove(ctx, sharedName); err != nil {
		return err
	}
	return d.engine.Do(func(api *client.Client) error {
		_, err := api.NetworkRemove(ctx, d.named(networkName), client.NetworkRemoveOptions{})
		return unlessGone(err)
	})
}
