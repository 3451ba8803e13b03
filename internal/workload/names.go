package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
)

// UniqueName returns a new name for a replica or run of a workload.
func UniqueName(workload string) string { return label(workload, rand.String(5)) }

// label joins words into a DNS label. A long one is cut, and kept distinct by a digest.
func label(words ...string) string {
	name := strings.Join(words, "-")
	if len(name) <= validation.DNS1123LabelMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return name[:validation.DNS1123LabelMaxLength-9] + "-" + hex.EncodeToString(sum[:4])
}
