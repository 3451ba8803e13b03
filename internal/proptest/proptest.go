// Package proptest lets a property test serve as a fuzz target too.
package proptest

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

// Fuzz runs a property on the fuzzer's bytes. The seeds are long: rapid skips
// an input that runs out before the last draw, as nearly all do from an empty corpus.
func Fuzz(f *testing.F, property func(*rapid.T)) {
	random := rand.NewChaCha8([32]byte{})
	for range 8 {
		seed := make([]byte, 8<<10)
		_, _ = random.Read(seed) // it never fails
		f.Add(seed)
	}
	f.Fuzz(rapid.MakeFuzz(property))
}
