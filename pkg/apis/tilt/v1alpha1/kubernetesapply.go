package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// KubernetesApply keeps objects applied to a cluster. Deleting it deletes them.
type KubernetesApply struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   KubernetesApplySpec   `json:"spec"`
	Status KubernetesApplyStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *KubernetesApply) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// KubernetesApplySpec has either yaml or applyCmd.
type KubernetesApplySpec struct {
	// YAML holds the objects.
	YAML string `json:"yaml,omitempty"`
	// ApplyCmd deploys, and prints the resulting objects as YAML.
	ApplyCmd *KubernetesApplyCmd `json:"applyCmd,omitempty"`
	// DeleteCmd undoes applyCmd.
	DeleteCmd *KubernetesApplyCmd `json:"deleteCmd,omitempty"`
	// ImageMaps names the ImageMap objects whose images are put into the objects.
	ImageMaps []string `json:"imageMaps,omitempty"`
	// ImageLocators find images outside of pod specs.
	ImageLocators []KubernetesImageLocator `json:"imageLocators,omitempty"`
	// Timeout limits one apply. The default is 30s.
	Timeout                         metav1.Duration                  `json:"timeout,omitempty"`
	ServerSideApply                 bool                             `json:"serverSideApply,omitempty"`
	DiscoveryStrategy               KubernetesDiscoveryStrategy      `json:"discoveryStrategy,omitempty"`
	KubernetesDiscoveryTemplateSpec *KubernetesDiscoveryTemplateSpec `json:"kubernetesDiscoveryTemplateSpec,omitempty"`
	PortForwardTemplateSpec         *PortForwardTemplateSpec         `json:"portForwardTemplateSpec,omitempty"`
	PodLogStreamTemplateSpec        *PodLogStreamTemplateSpec        `json:"podLogStreamTemplateSpec,omitempty"`
	RestartOn                       *RestartOnSpec                   `json:"restartOn,omitempty"`
	// Cluster names a Cluster. The default is "default".
	Cluster       string         `json:"cluster,omitempty"`
	DisableSource *DisableSource `json:"disableSource,omitempty"`
	// KeepPodsOnConfigChange leaves pods running when a ConfigMap or Secret that they use changes.
	KeepPodsOnConfigChange bool `json:"keepPodsOnConfigChange,omitempty"`
}

// KubernetesDiscoveryStrategy says how pods are found. Empty means default.
type KubernetesDiscoveryStrategy string

// The values of KubernetesDiscoveryStrategy.
const (
	KubernetesDiscoveryStrategyDefault       KubernetesDiscoveryStrategy = "default"
	KubernetesDiscoveryStrategySelectorsOnly KubernetesDiscoveryStrategy = "selectors-only"
)

// KubernetesApplyCmd is a command on this machine.
type KubernetesApplyCmd struct {
	Args []string `json:"args"`
	Dir  string   `json:"dir,omitempty"`
	Env  []string `json:"env,omitempty"`
}

// KubernetesImageLocator says where some objects name an image.
type KubernetesImageLocator struct {
	ObjectSelector ObjectSelector `json:"objectSelector"`
	// Path is a JSONPath.
	Path string `json:"path"`
	// Object is set when the path leads to an object, not a string.
	Object *KubernetesImageObjectDescriptor `json:"object,omitempty"`
}

// ObjectSelector matches objects by regular expressions. An empty one matches all.
type ObjectSelector struct {
	APIVersionRegexp string `json:"apiVersionRegexp,omitempty"`
	KindRegexp       string `json:"kindRegexp,omitempty"`
	NameRegexp       string `json:"nameRegexp,omitempty"`
	NamespaceRegexp  string `json:"namespaceRegexp,omitempty"`
}

// KubernetesImageObjectDescriptor names the two fields of an image that is split in two.
type KubernetesImageObjectDescriptor struct {
	RepoField string `json:"repoField"`
	TagField  string `json:"tagField"`
}

// KubernetesDiscoveryTemplateSpec is copied to the KubernetesDiscovery of the same name.
type KubernetesDiscoveryTemplateSpec struct {
	ExtraSelectors []metav1.LabelSelector `json:"extraSelectors,omitempty"`
}

// KubernetesApplyStatus describes the last apply.
type KubernetesApplyStatus struct {
	// ResultYAML holds the objects as the cluster returned them.
	ResultYAML         string           `json:"resultYAML,omitempty"`
	Error              string           `json:"error,omitempty"`
	LastApplyStartTime metav1.MicroTime `json:"lastApplyStartTime,omitempty"`
	LastApplyTime      metav1.MicroTime `json:"lastApplyTime,omitempty"`
	// AppliedInputHash identifies the spec and images that were applied.
	AppliedInputHash string             `json:"appliedInputHash,omitempty"`
	Conditions       []metav1.Condition `json:"conditions,omitempty"`
	DisableStatus    *DisableStatus     `json:"disableStatus,omitempty"`
	// PodTemplateHashes are those of the pod templates last applied. A pod with another hash is stale.
	// The list is empty for a custom deploy.
	PodTemplateHashes []string `json:"podTemplateHashes,omitempty"`
	// WantedPods is the total of replicas that the applied objects keep running. Jobs do not count.
	WantedPods int32 `json:"wantedPods,omitempty"`
	// DisplayNames names the applied objects, as name:kind.
	DisplayNames []string `json:"displayNames,omitempty"`
	// LoadBalancerURLs are the addresses of the applied Services of type LoadBalancer.
	LoadBalancerURLs []string `json:"loadBalancerURLs,omitempty"`
}

// Conditions of a KubernetesApply that has Jobs.
const (
	// ApplyConditionJobComplete is true once every applied Job has finished.
	ApplyConditionJobComplete = "JobComplete"
	// ApplyConditionJobFailed is true once an applied Job has given up.
	ApplyConditionJobFailed = "JobFailed"
)
