// Package view is the one picture of a daemon that every front end shows, so that they cannot disagree.
package view

import (
	"time"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// State is immutable. A Resource that has not changed keeps its pointer from one State to the next.
type State struct {
	Project Project `json:"project"`
	// Resources are in display order, Tiltfiles first.
	Resources []*Resource `json:"resources"`
	// Buttons are those that belong to no resource.
	Buttons  []Button  `json:"buttons"`
	Clusters []Cluster `json:"clusters"`
}

// Project describes the daemon.
type Project struct {
	// Name is that of the Tiltfile's folder.
	Name     string   `json:"name"`
	Tiltfile string   `json:"tiltfile"`
	Args     []string `json:"args"`
	WebURL   string   `json:"webURL"`
	Version  string   `json:"version"`
	PID      int      `json:"pid"`
	// StartedAt tells one run of the daemon from the next, whose log cursors start again.
	StartedAt time.Time `json:"startedAt"`
	// NoSnapshots means that the Tiltfile has asked the UIs not to offer them.
	NoSnapshots bool `json:"noSnapshots,omitempty"`
}

// Health is a resource's state in one word.
type Health string

// The states of health.
const (
	HealthError    Health = "error"
	HealthUpdating Health = "updating"
	HealthPending  Health = "pending"
	HealthOK       Health = "ok"
	// HealthIdle is a resource that waits for its first trigger.
	HealthIdle     Health = "idle"
	HealthDisabled Health = "disabled"
)

// Resource is one row.
type Resource struct {
	Name          string                 `json:"name"`
	Type          joustv1.ResourceType   `json:"type"`
	Labels        []string               `json:"labels"`
	DependsOn     []string               `json:"dependsOn"`
	HasLiveUpdate bool                   `json:"hasLiveUpdate"`
	Health        Health                 `json:"health"`
	Status        joustv1.ResourceStatus `json:"status"`
	// Pods are its pods, old ones too, or its Compose container, or its replicas.
	Pods     []tiltv1.Pod `json:"pods"`
	Forwards []Forward    `json:"forwards"`
	// Buttons leave out those that disable it and stop its update, which front ends offer themselves.
	Buttons     []Button          `json:"buttons"`
	Description string            `json:"description,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Warnings    []string          `json:"warnings,omitempty"`
	// Model, if it serves one, is the name that reaches this resource through the gateway.
	Model string `json:"model,omitempty"`
	// Cluster names where it runs, if the project has more than one.
	Cluster string `json:"cluster,omitempty"`
	// Scaling is what an autoscaler says of those of its pods that have no node.
	Scaling []ScalingNote `json:"scaling,omitempty"`
	// LocalCluster is set if it is one, and not disabled.
	LocalCluster *LocalCluster `json:"localCluster,omitempty"`
}

// Forward is a local port that leads to a resource.
type Forward struct {
	Host          string `json:"host"`
	LocalPort     int32  `json:"localPort"`
	ContainerPort int32  `json:"containerPort"`
	Pod           string `json:"pod,omitempty"`
	Error         string `json:"error,omitempty"`
}

// Button is a UIButton.
type Button struct {
	Name string              `json:"name"`
	Spec tiltv1.UIButtonSpec `json:"spec"`
}

// Cluster is a connection to Kubernetes or Docker.
type Cluster struct {
	Name      string `json:"name"`
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Version   string `json:"version,omitempty"`
	Error     string `json:"error,omitempty"`
	// Local names the LocalCluster that it leads to, if any. Context is then that name too.
	Local string `json:"local,omitempty"`
}
