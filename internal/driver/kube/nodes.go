package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

var allNodes = collection{apiVersion: "v1", plural: "nodes"}

// PatchNode stores what edit makes of a Node, which may be called again if another writer came first.
// A Node that does not exist is a NotFound error.
func (c *Client) PatchNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	for {
		node, err := call[corev1.Node](ctx, c, request{path: allNodes.path(name)})
		if err != nil {
			return err
		}
		edited := node.DeepCopy()
		edit(edited)
		// With the version in the patch, the server refuses to replace taints that have changed since.
		node.ResourceVersion = ""
		before, _ := json.Marshal(node)
		after, _ := json.Marshal(edited)
		patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, corev1.Node{})
		if err != nil {
			return err
		}
		_, err = call[struct{}](ctx, c, request{method: http.MethodPatch, path: allNodes.path(name), contentType: string(types.StrategicMergePatchType), body: patch})
		if !apierrors.IsConflict(err) {
			return err
		}
	}
}

// PodsOn lists the pods of a node.
func (c *Client) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	found, err := call[list[corev1.Pod]](ctx, c, request{path: podsIn("").path(), query: url.Values{"fieldSelector": {"spec.nodeName=" + node}}})
	if err != nil {
		return nil, err
	}
	return found.Items, nil
}

// Evict asks a pod to leave, and does not wait. If a disruption budget forbids it, the error is TooManyRequests.
func (c *Client) Evict(ctx context.Context, pod *corev1.Pod) error {
	body, _ := json.Marshal(map[string]any{
		"apiVersion": "policy/v1", "kind": "Eviction",
		"metadata":      map[string]string{"name": pod.Name, "namespace": pod.Namespace},
		"deleteOptions": metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
	_, err := call[struct{}](ctx, c, request{method: http.MethodPost, path: podsIn(pod.Namespace).path(pod.Name, "eviction"), body: body})
	return unlessGone(err)
}

// ForgetNode deletes a Node whose kubelet has ended, and its pods, so that they are made elsewhere at once.
func (c *Client) ForgetNode(ctx context.Context, name string) error {
	if _, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: allNodes.path(name)}); unlessGone(err) != nil {
		return err
	}
	pods, err := c.PodsOn(ctx, name)
	for _, pod := range pods {
		body, _ := json.Marshal(metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
		if _, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: podsIn(pod.Namespace).path(pod.Name), body: body}); unlessGone(err) != nil {
			return err
		}
	}
	return err
}

// unlessGone drops the error of an object that has gone, or has a namesake in its place.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
