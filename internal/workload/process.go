package workload

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/joust-dev/joust/internal/hostpath"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

var referencePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\$\([\w.-]+\)`) })

// Placement is where on this machine one replica runs.
type Placement struct {
	Name  string
	Index int
	// Ports maps each of Template.Ports to the one to listen on.
	Ports map[int32]int
	// Address returns the host and port that reach a link.
	Address func(Link) string
	// Scratch is a folder that lasts as long as the replica. Volumes holds the volume sets.
	Scratch, Volumes string
	// Exists reports whether a folder does.
	Exists func(dir string) bool
}

// Process is one container as a command.
type Process struct {
	// Args and Env hold placeholders for Secrets.
	Args, Env []string
	Dir       string
	Secrets   joustv1.SecretSpec
	Mounts    []Mount

	// Text translates another argument of the container's, such as a hook's.
	Text func(string) string
}

// Mount is what stands for a volume.
type Mount struct {
	Path string
	// Files holds the content of a secret. Under the name "", Path is itself the file.
	Files map[string]string
	// Recycle empties the folder for a new replica.
	Recycle bool
}

// Process renders one container of a replica.
func (t *Template) Process(container int, at Placement) Process {
	c := &t.Spec.Containers[container]
	p := Process{Dir: c.Local.Dir, Secrets: joustv1.SecretSpec{Data: map[string]joustv1.SecretValue{}}}
	own := append(t.ownEnv(container, func(port int32) int { return at.Ports[port] }),
		variable{Name: "HOSTNAME", Value: at.Name}, variable{Name: "JOUST_REPLICA", Value: strconv.Itoa(at.Index)})

	places := map[string]string{}
	for i, volume := range c.Volumes {
		mount := t.mount(container, i, at)
		if kind, _ := volume.Source(); kind != joustv1.VolumeHost {
			p.Mounts = append(p.Mounts, mount)
		}
		places[path.Clean(volume.Path)] = mount.Path
		own = append(own, variable{Name: fmt.Sprintf("JOUST_VOLUME_%d", i), Value: mount.Path})
	}
	if dir := remap(c.WorkingDir, places); dir != c.WorkingDir || dir != "" && at.Exists(dir) {
		p.Dir = dir
	}

	values := map[string]string{}
	p.Text = func(text string) string { return expand(remap(t.relink(text, at.Address), places), values) }
	for _, v := range own {
		values[v.Name] = v.Value
		p.Env = append(p.Env, v.Name+"="+v.Value)
	}
	for i, v := range t.env[container] {
		switch _, taken := values[v.Name]; {
		case taken:
			continue // above all PORT, which would defeat the proxy
		case v.Secret:
			key := strconv.Itoa(i)
			p.Secrets.Data[key], values[v.Name] = joustv1.SecretValue(t.relink(v.Value, at.Address)), joustv1.SecretPlaceholder(key)
		default:
			values[v.Name] = p.Text(v.Value)
		}
		p.Env = append(p.Env, v.Name+"="+values[v.Name])
	}
	for _, arg := range localCommand(c) {
		p.Args = append(p.Args, p.Text(arg))
	}
	return p
}

func (t *Template) mount(container, index int, at Placement) Mount {
	c := &t.Spec.Containers[container]
	volume := c.Volumes[index]
	own := filepath.Join(at.Scratch, fmt.Sprintf("%s.%d", c.Name, index))
	switch kind, name := volume.Source(); kind {
	case joustv1.VolumeFromSet:
		folder := "shared"
		if t.Spec.Type == joustv1.WorkloadStateful {
			folder = at.Name
		}
		return Mount{Path: filepath.Join(at.Volumes, name, folder), Recycle: volume.RecoveryPolicy == joustv1.RecoveryRecycle}
	case joustv1.VolumeScratch:
		return Mount{Path: filepath.Join(at.Scratch, name)}
	case joustv1.VolumeHost:
		return Mount{Path: hostpath.Resolve(c.Local.Dir, name)}
	case joustv1.VolumeSecret:
		files := map[string]string{}
		for name, content := range t.files[container][index] {
			files[name] = t.relink(content, at.Address)
		}
		return Mount{Path: filepath.Join(own, path.Base(volume.Path)), Files: files}
	}
	return Mount{Path: own}
}

// remap replaces each volume's path, where it starts a path in text, with its real place.
func remap(text string, places map[string]string) string {
	if len(places) == 0 {
		return text
	}
	inName := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] >= 0x80 || strings.ContainsRune("._-", rune(text[i])) ||
			'0' <= text[i] && text[i] <= '9' || 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z')
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		place, size := text[i:i+1], 1
		// After "//" comes a URL's host, unless the URL is of a file.
		starts := !inName(i-1) && (i == 0 || !strings.ContainsRune("/})", rune(text[i-1])) || strings.HasSuffix(text[:i], "://"))
		for declared, actual := range places {
			if starts && strings.HasPrefix(text[i:], declared) && !inName(i+len(declared)) {
				place, size = actual, len(declared)
			}
		}
		out.WriteString(place)
		i += size
	}
	return out.String()
}

// expand replaces $(NAME) with a known value, and $$(NAME) with $(NAME). The rest is the shell's.
func expand(text string, values map[string]string) string {
	return referencePattern().ReplaceAllStringFunc(text, func(match string) string {
		if match[1] == '$' {
			return match[1:]
		}
		if value, ok := values[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// Reveal returns words with the secrets in place of their placeholders.
func (p *Process) Reveal(words []string) []string { return p.Secrets.Reveal(words) }

// Hook returns the arguments of a probe or hook that runs beside the process.
func (p *Process) Hook(command []string) []string {
	command = slices.Clone(command)
	for i, arg := range command {
		command[i] = p.Text(arg)
	}
	return p.Reveal(command)
}

// IsFixed reports whether a port belongs to a container that listens on it as declared.
func (t *Template) IsFixed(port int32) bool {
	for i := range t.Spec.Containers {
		c := &t.Spec.Containers[i]
		if slices.ContainsFunc(c.AllPorts(), func(p joustv1.WorkloadPort) bool { return p.Number == port }) {
			return c.Local.FixedPorts
		}
	}
	return HasFixedPorts(t.Spec)
}
