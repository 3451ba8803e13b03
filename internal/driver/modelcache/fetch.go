package modelcache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/joust-dev/joust/internal/pace"
)

const (
	partialDir               = "partial"
	firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second
	copyBuffer               = 256 << 10
)

// Options adjust one Fetch.
type Options struct {
	// Refresh asks the source for a newer revision even if the cache has one.
	Refresh bool
	// Tries bounds the attempts at a listing or a file. Zero is no bound.
	Tries int
	// Progress is called often. total is 0 while unknown.
	Progress func(done, total int64)
	// Waiting hears why nothing moves.
	Waiting func(why string)
}

// fetch is one run of Fetch.
type fetch struct {
	Options
	remote
	entry string
	// finished counts the bytes of the files that are done, and received those that crossed the network.
	finished, total, received int64
}

// Fetch brings a source into the cache, going on from where any earlier try stopped.
// Unless ctx has ended, its error is a *Failure. The caller should Hold the source.
func (c Cache) Fetch(ctx context.Context, s Source, options Options) (Model, error) {
	f := &fetch{Options: options, remote: c.remote(s), entry: c.entry(s)}
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return Model{}, onDisk(err)
	}
	lock := flock.New(f.entry + ".lock")
	defer func() { _ = lock.Unlock() }()
	if mine, _ := lock.TryLock(); !mine {
		f.Waiting("another download of the same files is under way")
		if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
			return Model{}, cmp.Or(ctx.Err(), onDisk(err))
		}
	}
	if model, ok := c.Lookup(s); ok && !f.Refresh {
		return model, nil
	}
	if err := f.run(ctx, s); err != nil {
		return Model{}, cmp.Or(ctx.Err(), err)
	}
	model, ok := c.Lookup(s)
	if !ok {
		return Model{}, failure(CacheError, "the files in %s changed as they were stored", f.entry)
	}
	return model, nil
}

func (f *fetch) run(ctx context.Context, s Source) error {
	var files []file
	err := f.persist(ctx, func() (err error) {
		files, err = f.list(ctx)
		return err
	})
	if err == nil {
		files, err = choose(s, files)
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(f.entry, partialDir), 0o755); err != nil {
		return onDisk(err)
	}
	for _, listed := range files {
		f.total += max(listed.Size, 0)
	}
	last, places, contents := readRecord(f.entry), make([]string, len(files)), []string{}
	for i := range files {
		if places[i], err = f.obtain(ctx, &files[i], last); err != nil {
			return err
		}
		f.finished += files[i].Size
		contents = append(contents, files[i].Path, files[i].SHA256)
	}
	return onDisk(commit(f.entry, record{Format: recordFormat, Source: s.String(), Version: digest(contents), Files: files}, places))
}

// persist repeats an attempt until it works or fails for good.
func (f *fetch) persist(ctx context.Context, attempt func() error) error {
	for tries, pause := 1, firstPause; ; tries, pause = tries+1, min(2*pause, longestPause) {
		before := f.received
		err := attempt()
		if _, final := errors.AsType[*Failure](err); final || err == nil || ctx.Err() != nil {
			return err
		}
		if f.received > before {
			pause = firstPause
		}
		if tries == f.Tries {
			return failure(Unreachable, "%v; gave up after %d tries", err, tries)
		}
		f.Waiting(fmt.Sprintf("%v; trying again in %v", err, pause))
		if !pace.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// obtain returns where the checked content of a file is, and fills in what the listing left out.
func (f *fetch) obtain(ctx context.Context, want *file, last record) (place string, err error) {
	for _, old := range last.Files {
		if old.Path != want.Path {
			continue
		}
		kept, whole := last.place(f.entry, old)
		if whole && f.unchanged(ctx, want, old) {
			*want = old
			return kept, nil
		}
	}
	place = filepath.Join(f.entry, partialDir, digest(want))
	return place, f.persist(ctx, func() error { return f.download(ctx, want, place) })
}

func (f *fetch) unchanged(ctx context.Context, want *file, old file) bool {
	switch {
	case want.SHA256 != "":
		return strings.EqualFold(want.SHA256, old.SHA256)
	case want.ID != "":
		return want.ID == old.ID
	case old.Validator == "":
		return false
	}
	reply, err := f.get(ctx, want.url, http.Header{"Range": {"bytes=0-0"}})
	if err != nil {
		return false
	}
	_ = reply.Body.Close()
	return validatorOf(reply) == old.Validator
}

func validatorOf(reply *http.Response) string {
	if tag := reply.Header.Get("ETag"); tag != "" && !strings.HasPrefix(tag, "W/") {
		return tag
	}
	return reply.Header.Get("Last-Modified")
}

// download makes one attempt to complete a partial file.
func (f *fetch) download(ctx context.Context, want *file, place string) error {
	out, err := os.OpenFile(place, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return onDisk(err)
	}
	defer func() { _ = out.Close() }() // Sync reports on the writes
	have, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return onDisk(err)
	}
	validator, _ := os.ReadFile(place + ".validator")
	want.Validator = string(validator)
	// With neither a validator nor a digest, nothing could tell that two pieces belong together.
	if want.Size >= 0 && have > want.Size || want.Validator == "" && want.SHA256 == "" {
		have = 0
	}
	var body io.ReadCloser = http.NoBody
	if have != want.Size {
		if body, have, err = f.open(ctx, want, have); err != nil {
			return err
		}
	}
	defer func() { _ = body.Close() }()
	sum := sha256.New()
	err = errors.Join(out.Truncate(have), os.WriteFile(place+".validator", []byte(want.Validator), 0o644))
	if err == nil {
		_, err = io.Copy(sum, io.NewSectionReader(out, 0, have))
	}
	if err != nil {
		return onDisk(err)
	}

	buffer := make([]byte, copyBuffer)
	for err == nil && (want.Size < 0 || have <= want.Size) {
		f.Progress(f.finished+have, f.total)
		var n int
		n, err = body.Read(buffer)
		if _, err := out.WriteAt(buffer[:n], have); err != nil {
			return onDisk(err)
		}
		sum.Write(buffer[:n])
		have, f.received = have+int64(n), f.received+int64(n)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s stopped after %d bytes: %w", want.Path, have, err)
	}
	f.Progress(f.finished+have, f.total)
	if err := check(want, have, hex.EncodeToString(sum.Sum(nil))); err != nil {
		_, _ = out.Close(), os.Remove(place)
		return err
	}
	return onDisk(out.Sync())
}

// open asks for the rest of a file, and returns the offset at which the answer starts.
func (f *fetch) open(ctx context.Context, want *file, have int64) (io.ReadCloser, int64, error) {
	header := http.Header{}
	if have > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", have))
		if want.Validator != "" {
			header.Set("If-Range", want.Validator)
		}
	}
	reply, err := f.get(ctx, want.url, header)
	if errors.Is(err, errBadRange) && have > 0 {
		return f.open(ctx, want, 0)
	} else if err != nil {
		return nil, 0, err
	}
	if reply.StatusCode != http.StatusPartialContent {
		have, want.Validator = 0, validatorOf(reply)
	} else if !strings.HasPrefix(reply.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)) {
		if _ = reply.Body.Close(); have > 0 {
			return f.open(ctx, want, 0)
		}
		return nil, 0, failure(Refused, "%s sent a part of %s when asked for all of it", reply.Request.URL.Host, want.Path)
	}
	if want.Size < 0 && reply.ContentLength >= 0 {
		f.total = have + reply.ContentLength // only a lone file has no listed size
	}
	return reply.Body, have, nil
}

func check(want *file, size int64, sum string) error {
	switch {
	case want.Size >= 0 && size > want.Size:
		return failure(DigestMismatch, "%s is longer than the %d bytes listed, and was discarded", want.Path, want.Size)
	case want.Size >= 0 && size < want.Size:
		return failure(DigestMismatch, "%s has %d bytes and not the %d listed, and was discarded", want.Path, size, want.Size)
	case want.SHA256 != "" && !strings.EqualFold(want.SHA256, sum):
		return failure(DigestMismatch, "%s has the SHA-256 %s and not %s, and was discarded", want.Path, sum, want.SHA256)
	}
	want.Size, want.SHA256 = size, sum
	return nil
}
