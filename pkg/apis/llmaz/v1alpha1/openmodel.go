package v1alpha1

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/joust-dev/joust/pkg/apis"
)

// OpenModel says where a model's files are. They are fetched once something claims it.
type OpenModel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   OpenModelSpec   `json:"spec"`
	Status OpenModelStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (m *OpenModel) DeepCopyObject() runtime.Object { return apis.Clone(m) }

// OpenModelSpec describes a model.
type OpenModelSpec struct {
	// FamilyName is copied to the label llmaz.io/model-family-name.
	FamilyName      string          `json:"familyName"`
	Source          ModelSource     `json:"source"`
	InferenceConfig InferenceConfig `json:"inferenceConfig,omitzero"`
	// OwnedBy is shown by /v1/models. The default is llmaz.
	OwnedBy string `json:"ownedBy,omitempty"`
	// CreatedAt is shown by /v1/models. The default is the object's time of creation.
	CreatedAt metav1.Time `json:"createdAt,omitzero"`
}

// ModelSource has exactly one of its fields.
type ModelSource struct {
	// URI starts with host://, http://, https://, ollama://, s3://, gcs:// or oss://.
	URI      string    `json:"uri,omitempty"`
	ModelHub *ModelHub `json:"modelHub,omitempty"`
}

// The hubs.
const (
	HubHuggingface = "Huggingface"
	HubModelScope  = "ModelScope"
)

// ModelHub is a repository, or one of its files.
type ModelHub struct {
	// Name is Huggingface, the default, or ModelScope.
	Name string `json:"name,omitempty"`
	// ModelID is OWNER/REPOSITORY.
	ModelID string `json:"modelID"`
	// Revision defaults to main.
	Revision string `json:"revision,omitempty"`
	// Filename picks one file, on Huggingface only.
	Filename string `json:"filename,omitempty"`
	// AllowPatterns are globs for the files to fetch, in which * crosses slashes.
	AllowPatterns []string `json:"allowPatterns,omitempty"`
	// IgnorePatterns are globs for the files to leave, even if allowed.
	IgnorePatterns []string `json:"ignorePatterns,omitempty"`
}

// InferenceConfig lists the hardware that a model can run on.
type InferenceConfig struct {
	// Flavors holds up to 8. The first that is claimed applies, or else the first.
	Flavors []Flavor `json:"flavors,omitempty"`
}

// Flavor is one sort of hardware.
type Flavor struct {
	Name string `json:"name"`
	// Limits overwrite the runner's requests and limits.
	Limits       corev1.ResourceList `json:"limits,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	// Params are for a cloud's provisioner, and raise a warning.
	Params map[string]string `json:"params,omitempty"`
}

// OpenModelStatus says whether a model's files are at hand.
type OpenModelStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Path is the complete file or folder on this machine.
	Path string `json:"path,omitempty"`
	// Version changes when the content of Path does.
	Version    string             `json:"version,omitempty"`
	Download   *Download          `json:"download,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Download is the progress of a fetch under way. BytesTotal is 0 until it is known.
type Download struct {
	BytesDone      int64 `json:"bytesDone"`
	BytesTotal     int64 `json:"bytesTotal"`
	BytesPerSecond int64 `json:"bytesPerSecond"`
}

// The schemes of a model's URI.
const (
	SchemeHost   = "host"
	SchemeOllama = "ollama"
	SchemeHTTP   = "http"
	SchemeHTTPS  = "https"
	SchemeS3     = "s3"
	SchemeGCS    = "gcs"
	SchemeOSS    = "oss"
)

// Split returns the URI's scheme in lower case, and what follows "://".
func (s ModelSource) Split() (scheme, rest string) {
	scheme, rest, _ = strings.Cut(s.URI, "://")
	return strings.ToLower(scheme), rest
}

// Default implements apis.Defaulter.
func (m *OpenModel) Default() {
	m.Spec.OwnedBy = cmp.Or(m.Spec.OwnedBy, "llmaz")
	if hub := m.Spec.Source.ModelHub; hub != nil {
		hub.Name, hub.Revision = cmp.Or(hub.Name, HubHuggingface), cmp.Or(hub.Revision, "main")
	}
	metav1.SetMetaDataLabel(&m.ObjectMeta, LabelModelFamily, m.Spec.FamilyName)
}

// Validate implements apis.Validator.
func (m *OpenModel) Validate() field.ErrorList {
	var p problems
	spec := field.NewPath("spec")
	p.label(field.NewPath("metadata", "name"), m.Name)
	p.require(m.Spec.FamilyName != "", spec.Child("familyName"), "")
	p.invalid(len(validation.IsValidLabelValue(m.Spec.FamilyName)) > 0, spec.Child("familyName"), "must be fit for a label's value")
	switch source, at := m.Spec.Source, spec.Child("source"); {
	case (source.URI == "") == (source.ModelHub == nil):
		p.invalid(true, at, "must have exactly one of uri and modelHub")
	case source.ModelHub != nil:
		p.hub(at.Child("modelHub"), source.ModelHub)
	default:
		if err := checkURI(source); err != nil {
			p.invalid(true, at.Child("uri"), err.Error())
		}
	}
	flavors, at := m.Spec.InferenceConfig.Flavors, spec.Child("inferenceConfig", "flavors")
	p.invalid(len(flavors) > 8, at, "must have at most 8 items")
	for i, flavor := range flavors {
		p.require(flavor.Name != "", at.Index(i).Child("name"), "")
		p.invalid(slices.ContainsFunc(flavors[:i], func(f Flavor) bool { return f.Name == flavor.Name }), at.Index(i).Child("name"), "is used twice")
	}
	return field.ErrorList(p)
}

func (p *problems) hub(at *field.Path, hub *ModelHub) {
	plain := func(name string) bool { return filepath.IsLocal(name) && path.Clean(name) == name && name != "." }
	p.invalid(hub.Name != HubHuggingface && hub.Name != HubModelScope, at.Child("name"), "must be Huggingface or ModelScope")
	p.invalid(!plain(hub.ModelID) || strings.Count(hub.ModelID, "/") > 1, at.Child("modelID"), "must be OWNER/REPOSITORY")
	if hub.Filename != "" {
		p.invalid(!plain(hub.Filename), at.Child("filename"), "must be a path inside the repository")
		p.invalid(hub.Name == HubModelScope, at.Child("filename"), "is for Huggingface only; use allowPatterns")
		p.invalid(len(hub.AllowPatterns)+len(hub.IgnorePatterns) > 0, at.Child("filename"), "cannot be given with patterns")
	}
}

// checkURI never quotes the URI, which may hold a token.
func checkURI(source ModelSource) error {
	scheme, rest := source.Split()
	bucket, key, _ := strings.Cut(rest, "/")
	switch scheme {
	case SchemeHost:
		if !path.IsAbs(rest) && !filepath.IsAbs(rest) || path.Clean(rest) == "/" {
			return errors.New("must have an absolute path after host://")
		}
	case SchemeOllama:
		if rest == "" || strings.HasPrefix(rest, "-") {
			return errors.New("must be ollama://NAME:TAG")
		}
	case SchemeS3, SchemeGCS, SchemeOSS:
		if scheme == SchemeOSS && !strings.Contains(bucket, ".") {
			return errors.New("must be oss://BUCKET.ENDPOINT/KEY")
		} else if bucket == "" || strings.Trim(key, "/") == "" {
			return fmt.Errorf("must be %s://BUCKET/KEY", scheme)
		}
	case SchemeHTTP, SchemeHTTPS:
		u, err := url.Parse(source.URI)
		if err != nil || u.Host == "" || u.Path == "" || strings.HasSuffix(u.Path, "/") {
			return errors.New("must be the URL of a file")
		}
		digits, isDigest := strings.CutPrefix(u.Fragment, "sha256=")
		if sum, err := hex.DecodeString(digits); u.Fragment != "" && (!isDigest || err != nil || len(sum) != 32) {
			return errors.New("may end only in #sha256= and 64 hexadecimal digits")
		}
	default:
		return errors.New("must start with host://, http://, https://, ollama://, s3://, gcs:// or oss://")
	}
	return nil
}

// Columns implements apis.Tabular.
func (m *OpenModel) Columns() []apis.Column {
	state := ""
	for _, c := range m.Status.Conditions {
		state = c.Reason
	}
	return []apis.Column{{Name: "Family", Value: m.Spec.FamilyName}, {Name: "State", Value: state}, {Name: "Path", Value: m.Status.Path, Wide: true}}
}
