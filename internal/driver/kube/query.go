package kube

import (
	"context"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Select names the objects of a kind in the context's namespace that match a label selector.
func (c *Client) Select(ctx context.Context, apiVersion, kind, selector string) ([]Ref, error) {
	in, err := c.locate(ctx, apiVersion, kind, "")
	if err != nil {
		return nil, err
	}
	list, err := call[metav1.PartialObjectMetadataList](ctx, c, request{path: in.path(), query: url.Values{"labelSelector": {selector}}})
	if err != nil {
		return nil, err
	}
	var refs []Ref
	for _, item := range list.Items {
		refs = append(refs, Ref{APIVersion: apiVersion, Kind: kind, Namespace: item.Namespace, Name: item.Name})
	}
	return refs, nil
}

// HasDefaultStorageClass reports whether a claim that names no class will get a volume.
func (c *Client) HasDefaultStorageClass(ctx context.Context) (bool, error) {
	list, err := call[metav1.PartialObjectMetadataList](ctx, c, request{path: "/apis/storage.k8s.io/v1/storageclasses"})
	if err != nil {
		return false, err
	}
	for _, class := range list.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return true, nil
		}
	}
	return false, nil
}

// PodUsage is what a pod consumes, as its kubelet last measured.
type PodUsage struct {
	PodRef struct {
		UID string `json:"uid"`
	} `json:"podRef"`
	CPU struct {
		NanoCores float64 `json:"usageNanoCores"`
	} `json:"cpu"`
	Memory struct {
		Bytes float64 `json:"workingSetBytes"`
	} `json:"memory"`
}

// NodeUsage asks a kubelet about its pods, so that no metrics server is needed.
func (c *Client) NodeUsage(ctx context.Context, node string) ([]PodUsage, error) {
	summary, err := call[struct {
		Pods []PodUsage `json:"pods"`
	}](ctx, c, request{path: "/api/v1/nodes/" + node + "/proxy/stats/summary", query: url.Values{"only_cpu_and_memory": {"true"}}})
	if err != nil {
		return nil, err
	}
	return summary.Pods, nil
}
