package inference

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/driver/process"
)

const (
	askLimit = time.Minute
	// absenceLife is how long a Python module is taken to stay missing.
	absenceLife = 10 * time.Second
)

// Programs finds inference servers on this machine, and remembers what it had to run one to learn.
type Programs struct {
	Runner *process.Runner
	// Dir is what relative commands start from.
	Dir string

	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	text   string
	failed bool
	at     time.Time
}

// Find returns the path of a command's program, or an error that says how to install it.
func (p *Programs) Find(ctx context.Context, command []string) (string, error) {
	if len(command) == 0 {
		return "", errors.New("it has no command, so only its image can run it")
	}
	given, name := command[0], filepath.Base(command[0])
	if given != name && !filepath.IsAbs(given) {
		given = filepath.Join(p.Dir, given)
	}
	path, err := p.Runner.LookPath(given)
	if err != nil {
		path, err = p.Runner.LookPath(name)
	}
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH%s", name, installHint(name))
	}
	// Python is everywhere, so it is the module that counts.
	if len(command) > 2 && strings.HasPrefix(name, "python") && command[1] == "-m" {
		module, _, _ := strings.Cut(command[2], ".")
		if p.ask(ctx, path, "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))", module).failed {
			return "", fmt.Errorf("%s has no module %s%s", path, module, installHint(module))
		}
	}
	return path, nil
}

func installHint(name string) string {
	how, known := map[string]string{
		llamaServer: "`brew install llama.cpp` or `conda install -c conda-forge llama.cpp`",
		Ollama:      "`brew install ollama` or `conda install -c conda-forge ollama`",
		"vllm":      "`pip install vllm`", "sglang": "`pip install sglang`",
		"text-generation-launcher": "`make install` in a clone of huggingface/text-generation-inference",
	}[name]
	if !known {
		return ""
	}
	return " (install it with " + how + ")"
}

// Help returns what a program prints for --help.
func (p *Programs) Help(ctx context.Context, path string) string {
	return p.ask(ctx, path, "--help").text
}

func (p *Programs) ask(ctx context.Context, args ...string) answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := strings.Join(args, " ")
	if info, err := os.Stat(args[0]); err == nil {
		key += info.ModTime().String()
	}
	if known, ok := p.answers[key]; ok && (!known.failed || time.Since(known.at) < absenceLife) {
		return known
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	out, err := p.Runner.Output(ctx, process.Command{Args: args, Dir: p.Dir})
	if p.answers == nil {
		p.answers = map[string]answer{}
	}
	p.answers[key] = answer{string(out), err != nil, time.Now()}
	return p.answers[key]
}
