package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// ErrStopped ends a watch whose daemon has gone.
var ErrStopped = errors.New("the daemon has stopped")

// Event is a change to an object. Its type is Added, Modified or Deleted, or else
// Bookmark, which comes once: after the objects that were there to begin with.
type Event[T any] struct {
	Type   watch.EventType
	Object *T
}

// Watch yields the objects of r's collection as added, and then every change.
// It goes on until the loop is left, or it yields an error.
func Watch[T any](ctx context.Context, c *Client, r Request) iter.Seq2[Event[T], error] {
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "sendInitialEvents": {"true"},
		"resourceVersionMatch": {string(metav1.ResourceVersionMatchNotOlderThan)},
		// A year, so that the server does not end the watch and it never has to resume.
		"timeoutSeconds": {"31536000"},
	}
	maps.Copy(query, r.Query)
	r.Query = query
	return func(yield func(Event[T], error) bool) {
		body, err := c.open(ctx, r)
		if err != nil {
			yield(Event[T]{}, err)
			return
		}
		defer func() { _ = body.Close() }()
		decoder, synced := json.NewDecoder(body), false
		for {
			event, err := nextEvent[T](decoder)
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if event.Type == watch.Bookmark && synced {
				continue
			}
			synced = synced || event.Type == watch.Bookmark
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func nextEvent[T any](decoder *json.Decoder) (Event[T], error) {
	var frame metav1.WatchEvent
	if err := decoder.Decode(&frame); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Event[T]{}, ErrStopped
	} else if err != nil {
		return Event[T]{}, err
	}
	event := Event[T]{Type: watch.EventType(frame.Type), Object: new(T)}
	if event.Type == watch.Error {
		refusal := &apierrors.StatusError{}
		if err := json.Unmarshal(frame.Object.Raw, &refusal.ErrStatus); err != nil {
			return Event[T]{}, err
		}
		return Event[T]{}, refusal
	}
	return event, utiljson.Unmarshal(frame.Object.Raw, event.Object)
}
