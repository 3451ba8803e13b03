package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// ExtensionRepo is a Git repository or a folder that holds extensions.
type ExtensionRepo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ExtensionRepoSpec   `json:"spec"`
	Status ExtensionRepoStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *ExtensionRepo) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// ExtensionRepoSpec says where the extensions are.
type ExtensionRepoSpec struct {
	// URL is a Git address, or file:// and an absolute path.
	URL string `json:"url"`
	// Ref is a branch, tag or commit.
	Ref string `json:"ref,omitempty"`
	// LoadHost makes ext://LOADHOST/NAME load from this repository.
	LoadHost string `json:"loadHost,omitempty"`
	// GitSubpath is the folder within the repository that holds the extensions.
	GitSubpath string `json:"gitSubpath,omitempty"`
}

// ExtensionRepoStatus says where the repository is on disk.
type ExtensionRepoStatus struct {
	Path string `json:"path,omitempty"`
	// CheckoutRef is the commit that is checked out.
	CheckoutRef   string      `json:"checkoutRef,omitempty"`
	LastFetchedAt metav1.Time `json:"lastFetchedAt,omitempty"`
	// StaleReason says why an older copy is in use.
	StaleReason string `json:"staleReason,omitempty"`
	Error       string `json:"error,omitempty"`
}

// Extension is a Tiltfile from an ExtensionRepo. It runs by itself unless ext:// loaded it.
type Extension struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ExtensionSpec   `json:"spec"`
	Status ExtensionStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Extension) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// ExtensionSpec names an extension.
type ExtensionSpec struct {
	// RepoName names an ExtensionRepo.
	RepoName string `json:"repoName"`
	// RepoPath is the extension's folder within the repository.
	RepoPath string `json:"repoPath"`
	// Args are what its config.parse() reads.
	Args []string `json:"args,omitempty"`
}

// ExtensionStatus says where the extension's Tiltfile is on disk.
type ExtensionStatus struct {
	Path  string `json:"path,omitempty"`
	Error string `json:"error,omitempty"`
}
