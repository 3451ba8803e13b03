package kube

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/joust-dev/joust/internal/panics"
)

const (
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

type list[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []*T            `json:"items"`
}

// object is a pointer to a type with object metadata.
type object[T any] interface {
	*T
	metav1.Object
}

// mirror lists and then watches a collection, for ever, and reports each change once.
type mirror[T any, P object[T]] struct {
	client       *Client
	locate       func(context.Context) (collection, error)
	metadataOnly bool
	// changed gets a nil old for a new object, and a nil now for one that has gone.
	changed func(old, now *T)
	// settled gets nil after each complete list, and the cause when changes may be missed.
	settled func(error)

	items map[types.UID]*T
}

func at(in collection) func(context.Context) (collection, error) {
	return func(context.Context) (collection, error) { return in, nil }
}

func (m *mirror[T, P]) run(ctx context.Context) {
	m.items = map[types.UID]*T{}
	for retry := m.client.NewBackoff(0); ; {
		start := time.Now()
		err := panics.Catch(func() error { return m.listAndWatch(ctx) })
		if ctx.Err() != nil {
			return
		}
		// An expired version is routine, and the next list mends it.
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			m.settled(err)
		}
		if time.Since(start) > 5*time.Second {
			retry.Reset()
		}
		// What is forbidden or unknown is likely to stay so.
		if retry.limit = 2 * time.Second; apierrors.IsForbidden(err) || isMissing(err) {
			retry.limit = 15 * time.Second
		}
		if !retry.Wait(ctx, nil) {
			return
		}
	}
}

func (m *mirror[T, P]) listAndWatch(ctx context.Context) error {
	in, err := m.locate(ctx)
	if err != nil {
		return err
	}
	version, err := m.list(ctx, in)
	if err != nil {
		return err
	}
	m.settled(nil)
	for retry := m.client.NewBackoff(time.Second); ; {
		start := time.Now()
		if version, err = m.watch(ctx, in, version); err != nil {
			return err
		}
		if time.Since(start) > 5*time.Second {
			retry.Reset()
		}
		if !retry.Wait(ctx, nil) {
			return ctx.Err()
		}
	}
}

func (m *mirror[T, P]) list(ctx context.Context, in collection) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r := request{path: in.path()}
	if m.metadataOnly {
		r.accept = acceptMetadataList
	}
	found, err := call[list[T]](ctx, m.client, r)
	if err != nil {
		return "", err
	}
	present := make(map[types.UID]bool, len(found.Items))
	for _, item := range found.Items {
		present[P(item).GetUID()] = true
	}
	for uid := range m.items {
		if !present[uid] {
			m.remove(uid)
		}
	}
	for _, item := range found.Items {
		m.put(item)
	}
	return found.Metadata.ResourceVersion, nil
}

// watch follows changes after version until the server ends the stream, and returns the last version seen.
func (m *mirror[T, P]) watch(ctx context.Context, in collection, version string) (string, error) {
	seconds := 240 + rand.IntN(120)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds+30)*time.Second)
	defer cancel()
	r := request{path: in.path(), query: url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version}, "timeoutSeconds": {strconv.Itoa(seconds)},
	}}
	if m.metadataOnly {
		r.accept = acceptMetadata
	}
	body, err := m.client.open(ctx, r)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	for decoder := stdjson.NewDecoder(body); ; {
		var event struct {
			Type   string             `json:"type"`
			Object stdjson.RawMessage `json:"object"`
		}
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			return version, nil
		} else if err != nil {
			return "", err
		}
		if event.Type == "ERROR" {
			var failure apierrors.StatusError
			if err := json.Unmarshal(event.Object, &failure.ErrStatus); err != nil {
				return "", err
			}
			return "", &failure
		}
		item := new(T)
		if err := json.Unmarshal(event.Object, item); err != nil {
			return "", err
		}
		version = P(item).GetResourceVersion()
		switch event.Type {
		case "ADDED", "MODIFIED":
			m.put(item)
		case "DELETED":
			m.remove(P(item).GetUID())
		}
	}
}

func (m *mirror[T, P]) put(item *T) {
	meta := P(item)
	old := m.items[meta.GetUID()]
	if old != nil && P(old).GetResourceVersion() == meta.GetResourceVersion() {
		return
	}
	meta.SetManagedFields(nil)
	m.items[meta.GetUID()] = item
	m.changed(old, item)
}

func (m *mirror[T, P]) remove(uid types.UID) {
	if old := m.items[uid]; old != nil {
		delete(m.items, uid)
		m.changed(old, nil)
	}
}
