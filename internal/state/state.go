// Package state is what a daemon remembers of a project between runs, in one bbolt file.
//
// Values are JSON. Nothing here is needed for a correct run, only for a quick one, so a
// fault is a warning: reads then find nothing and writes are dropped. A nil *Store does the same.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FormatVersion is written into each file. A change to a stored value's meaning raises it.
const FormatVersion = 1

var (
	metaBucket = []byte("meta")
	formatKey  = []byte("format")
	errNewer   = errors.New("it was written by a newer joust")
)

// Store is safe for concurrent use. Its file is opened on first use, and made on the first write.
type Store struct {
	path string
	warn func(format string, args ...any)

	mu       sync.Mutex
	db       *bbolt.DB
	unusable bool
}

// New returns the store in the file at path.
func New(path string, warn func(format string, args ...any)) *Store {
	return &Store{path: path, warn: warn}
}

// Load reads a value into v and reports whether there was one.
func (s *Store) Load(bucket, key string, v any) (found bool) {
	s.use(false, func(db *bbolt.DB) error {
		return db.View(func(tx *bbolt.Tx) error {
			if b := tx.Bucket([]byte(bucket)); b != nil {
				found = json.Unmarshal(b.Get([]byte(key)), v) == nil
			}
			return nil
		})
	})
	return found
}

// Keys lists a bucket.
func (s *Store) Keys(bucket string) (keys []string) {
	s.use(false, func(db *bbolt.DB) error {
		return db.View(func(tx *bbolt.Tx) error {
			b := tx.Bucket([]byte(bucket))
			if b == nil {
				return nil
			}
			return b.ForEach(func(k, _ []byte) error { keys = append(keys, string(k)); return nil })
		})
	})
	return keys
}

// Save stores v. When it returns, the value survives a kill of the daemon.
func (s *Store) Save(bucket, key string, v any) {
	s.use(true, func(db *bbolt.DB) error {
		data, err := json.Marshal(v)
		if err != nil {
			return err
		}
		return db.Update(func(tx *bbolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists([]byte(bucket))
			if err != nil {
				return err
			}
			return b.Put([]byte(key), data)
		})
	})
}

// Delete forgets a value.
func (s *Store) Delete(bucket, key string) {
	s.use(false, func(db *bbolt.DB) error {
		return db.Update(func(tx *bbolt.Tx) error {
			if b := tx.Bucket([]byte(bucket)); b != nil {
				return b.Delete([]byte(key))
			}
			return nil
		})
	})
}

// Close releases the file. Later calls find and store nothing.
func (s *Store) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		_ = errors.Join(s.db.Sync(), s.db.Close())
	}
	s.db, s.unusable = nil, true
}

func (s *Store) use(create bool, f func(*bbolt.DB) error) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil && !s.unusable {
		if _, err := os.Stat(s.path); err != nil && !create {
			return
		}
		s.open()
	}
	if s.db == nil {
		return
	}
	if err := guarded(func() error { return f(s.db) }); err != nil {
		s.warn("Cannot use the stored state in %s: %v. The next start may repeat some work.", s.path, err)
	}
}

func (s *Store) open() {
	err := guarded(s.openFile)
	if err != nil && !errors.Is(err, errNewer) && !errors.Is(err, bolterrors.ErrTimeout) {
		aside := s.path + ".damaged"
		if os.Rename(s.path, aside) == nil {
			s.warn("The stored state is damaged (%v). It was set aside as %s, and this start is a fresh one.", err, aside)
			err = guarded(s.openFile)
		}
	}
	if err != nil {
		s.unusable = true
		s.warn("The stored state in %s is left untouched and unused: %v. This start is a fresh one.", s.path, err)
	}
}

func (s *Store) openFile() (err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	// Without fsync a save costs microseconds. The kernel keeps what a killed daemon wrote,
	// and what a power cut tears is found by readAll.
	db, err := bbolt.Open(s.path, 0o600, &bbolt.Options{Timeout: time.Second, NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	defer func() {
		if s.db == nil {
			_ = db.Close()
		}
	}()
	version := 0
	err = db.View(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			if version, _ = strconv.Atoi(string(meta.Get(formatKey))); version > FormatVersion {
				return errNewer
			}
		}
		return readAll(tx)
	})
	if err == nil && version == 0 {
		err = db.Update(func(tx *bbolt.Tx) error {
			meta, err := tx.CreateBucketIfNotExists(metaBucket)
			if err != nil {
				return err
			}
			return meta.Put(formatKey, []byte(strconv.Itoa(FormatVersion)))
		})
	}
	if err == nil {
		s.db = db
	}
	return err
}

func readAll(tx *bbolt.Tx) error {
	return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
		return b.ForEach(func(key, value []byte) error {
			if !json.Valid(value) {
				return fmt.Errorf("%s/%s is unreadable", name, key)
			}
			return nil
		})
	})
}

// guarded turns the panics and memory faults that bbolt meets in a damaged file into an error.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return f()
}
