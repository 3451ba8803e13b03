package tiltfile_test

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// forms are the ways in which editors, shells and Git save the same text.
var forms = map[string]func(string) string{
	"BOM":                  func(text string) string { return "\ufeff" + text },
	"CRLF":                 crlf,
	"BOM and CRLF":         func(text string) string { return "\ufeff" + crlf(text) },
	"mixed line ends":      func(text string) string { return strings.Replace(text, "\n", "\r\n", 2) },
	"CR":                   func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
	"UTF-16":               func(text string) string { return wide("\ufeff"+crlf(text), binary.LittleEndian) },
	"UTF-16, big-endian":   func(text string) string { return wide("\ufeff"+text, binary.BigEndian) },
	"UTF-16 without a BOM": func(text string) string { return wide(text, binary.LittleEndian) },
}

const twoObjects = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec: {containers: [{name: main, image: img}]}\n---\n---\n" +
	"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: words}\ndata:\n  é: |\n    one\n    two\n"

// samples has a file of each kind that joust reads itself.
var samples = files{
	"Tiltfile": `def say(*words):
	local_resource('say', ['echo', """a
é"""] + [str(word) for word in words], deps='.')
config.define_string('who')
say(config.parse(), read_json('données 日本/a.json'), read_yaml('données 日本/a.yaml'), read_file('données 日本/.env'))
docker_build('img', 'données 日本')
k8s_yaml('données 日本/app.yaml')
`,
	"tilt_config.json":         "{\n\t\"who\": \"Léa\"\n}\n",
	".tiltignore":              "*.log\n# note\nprivé\n",
	"données 日本/a.json":        "[\n\t\"é\"\n]\n",
	"données 日本/a.yaml":        "---\nwho: Léa\ntext: |\n  one\n  two\n",
	"données 日本/.env":          "A=é\nB=2\n",
	"données 日本/app.yaml":      twoObjects,
	"données 日本/Dockerfile":    "FROM busybox\nRUN echo é \\\n\t&& true\n",
	"données 日本/.dockerignore": "private.env\n# note\n*.log\n",
}

func (p *project) save(name, text string) {
	p.t.Helper()
	if err := os.WriteFile(p.path(name), []byte(text), 0o644); err != nil {
		p.t.Fatal(err)
	}
}

// declared returns all that a load gives, as text.
func (p *project) declared() string {
	p.t.Helper()
	text, err := json.MarshalIndent(p.load().Objects, "", " ")
	if err != nil {
		p.t.Fatal(err)
	}
	return string(text)
}

// tryForms saves each file in each form. The load gives the same objects, or else names what refusal returns.
func tryForms(t *testing.T, clean files, refusal func(name, form string) string) {
	p := newProject(t, clean)
	want := p.declared()
	for name, text := range clean {
		for form, save := range forms {
			t.Run(name+" with "+form, func(t *testing.T) {
				p.t = t
				p.save(name, save(text))
				defer p.save(name, text)
				if cause := refusal(name, form); cause != "" {
					p.refused(filepath.Base(name), cause)
				} else if diff := cmp.Diff(want, p.declared()); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	tryForms(t, samples, func(string, string) string { return "" })
}

// Compose reads these files itself, so what it cannot read is refused.
func TestComposeFilesInEveryForm(t *testing.T) {
	tryForms(t, files{
		"Tiltfile": "docker_compose('é c.yaml')\n", ".env": "IMAGE=busybox\nOTHER=é\n", "a.env": "A=é\nB=2\n",
		"é c.yaml": "---\nservices:\n  a:\n    image: ${IMAGE}\n    env_file: a.env\n...\n",
	}, func(name, form string) string {
		isEnv := strings.HasSuffix(name, ".env")
		switch {
		case isEnv && form == "CR":
			return "a lone CR"
		case isEnv && strings.HasPrefix(form, "UTF-16"), name == "é c.yaml" && form == "UTF-16 without a BOM":
			return "encoded as UTF-16"
		}
		return ""
	})
}

func TestLatin1IsNamed(t *testing.T) {
	for name, text := range samples {
		if !strings.Contains(text, "é") || strings.HasSuffix(name, ".env") || name == "Tiltfile" {
			continue
		}
		p := newProject(t, maps.Clone(samples).with(files{name: strings.ReplaceAll(text, "é", "\xe9")}))
		if strings.HasSuffix(name, ".yaml") {
			p.refused(filepath.Base(name), "not UTF-8")
		} else {
			p.load()
			p.logged(filepath.Base(name), "not UTF-8")
		}
	}
}

func TestBinaryFilesAreReadAsTheyAre(t *testing.T) {
	newProject(t, script("eq(len(str(read_file('binary'))), 4)").with(files{"binary": "a\r\n\x00"})).load()
}

func TestFormsThatToolsMisreadAreNamed(t *testing.T) {
	for _, form := range []string{"CR", "UTF-16"} {
		newProject(t, files{"Tiltfile": "kustomize('.')", "kustomization.yaml": "resources: [app.yaml]", "app.yaml": forms[form](twoObjects)}).
			refused("only the first document of app.yaml", form)
		newProject(t, files{
			"Tiltfile": "os.putenv('PATH', os.getcwd())\nhelm('chart', values='values.yaml')", "helm": "#!/bin/sh\nexit 1",
			"chart/Chart.yaml": "name: a\n", "values.yaml": forms[form]("a: b\nc: d\n"),
		}).refused("The cause may be values.yaml", form)
	}
}
