package logs

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// minSecret is the length below which a value is too common to be scrubbed.
const minSecret = 5

// Secret is a value that must not appear in logs.
type Secret struct{ Name, Key, Value string }

type mask struct{ value, label string }

type secrets struct {
	// masks are in order, longest value first. The slice is replaced, never edited.
	masks atomic.Pointer[[]mask]
	known map[string]bool // their values, guarded by the Store's lock
}

func (s *secrets) all() []mask {
	if masks := s.masks.Load(); masks != nil {
		return *masks
	}
	return nil
}

// unfinished returns the length of the longest end of text with which a secret starts.
func (s *secrets) unfinished(text string) int {
	longest := 0
	for _, m := range s.all() {
		for n := min(len(m.value)-1, len(text)); n > longest; n-- {
			if strings.HasSuffix(text, m.value[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// AddSecrets scrubs these values, raw and in base64, from stored lines and from all later ones.
func (s *Store) AddSecrets(added ...Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, before := s.secrets.known, len(s.secrets.all())
	masks := slices.Clip(s.secrets.all()) // so the first append copies it
	for _, secret := range added {
		if len(secret.Value) < minSecret {
			continue
		}
		// Lines are scrubbed one at a time, so each line of a value is a secret of its own.
		forms := strings.FieldsFunc(secret.Value, func(r rune) bool { return r == '\n' || r == '\r' })
		if len(forms) == 1 {
			forms[0] = strings.TrimSpace(forms[0]) // as a shell would print it
		}
		for _, form := range append(forms, base64.StdEncoding.EncodeToString([]byte(secret.Value))) {
			if len(strings.TrimSpace(form)) >= minSecret && !known[form] {
				known[form] = true
				masks = append(masks, mask{form, fmt.Sprintf("[redacted secret %s:%s]", secret.Name, secret.Key)})
			}
		}
	}
	if len(masks) == before {
		return
	}
	slices.SortStableFunc(masks, func(a, b mask) int { return cmp.Compare(len(b.value), len(a.value)) })
	s.secrets.masks.Store(&masks)
	for _, sh := range s.shelves {
		sh.chunks = slices.Clone(sh.chunks)
		for i, c := range sh.chunks {
			if text := s.Scrub(c.text); text != c.text {
				scrubbed := *c
				scrubbed.text, sh.chunks[i] = text, &scrubbed
				sh.size += len(text) - len(c.text)
				s.size += len(text) - len(c.text)
			}
		}
	}
}

// Scrub returns text without the secrets. Scrubbing it again changes nothing.
func (s *Store) Scrub(text string) string {
	masks := s.secrets.all()
	var pairs []string
	for _, m := range masks {
		if strings.Contains(text, m.value) {
			pairs = append(pairs, m.value, m.label)
		}
	}
	if pairs == nil {
		return text
	}
	// A label may hold a value, as when a password is "secret". Labels come first and stay whole.
	var labels []string
	for _, m := range masks {
		labels = append(labels, m.label, m.label)
	}
	return strings.NewReplacer(append(labels, pairs...)...).Replace(text)
}
