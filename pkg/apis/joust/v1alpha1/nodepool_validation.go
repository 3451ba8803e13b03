package v1alpha1

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const maxPoolSize = 255

// Validate implements apis.Validator.
func (o *NodePool) Validate() field.ErrorList {
	c, s, at := &checker{}, &o.Spec, field.NewPath("spec")
	c.shortName(o.Name, maxPoolName)
	c.poolSize(at, s)
	if s.CPU.Sign() < 0 {
		c.add(field.Invalid(at.Child("cpu"), s.CPU.String(), "must be more than 0"))
	}
	if !s.Memory.IsZero() && s.Memory.CmpInt64(1<<20) < 0 {
		c.add(field.Invalid(at.Child("memory"), s.Memory.String(), "must be 1Mi or more; give it a unit, as in 512Mi or 2Gi"))
	}
	// These two walk maps, and a message should not change from one load to the next.
	metadata := slices.Concat(metavalidation.ValidateLabels(s.Labels, at.Child("labels")), apivalidation.ValidateAnnotations(s.Annotations, at.Child("annotations")))
	slices.SortFunc(metadata, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	c.errs = append(c.errs, metadata...)
	for _, key := range []string{LabelNodePool, corev1.LabelHostname} {
		_, given := s.Labels[key]
		c.forbid(given, at.Child("labels").Key(key), "each node gets this label by itself")
	}
	if s.NodeTypeLabel != "" {
		c.errs = append(c.errs, metavalidation.ValidateLabelName(s.NodeTypeLabel, at.Child("nodeTypeLabel"))...)
	}
	c.taints(at.Child("taints"), s.Taints)
	c.labelValue(at.Child("region"), s.Region)
	c.labelValue(at.Child("zone"), s.Zone)
	if strings.HasPrefix(s.NodeImage, "-") || strings.ContainsFunc(s.NodeImage, unicode.IsSpace) {
		c.add(field.Invalid(at.Child("nodeImage"), s.NodeImage, "must be the name of an image"))
	}
	return c.errs
}

func (c *checker) poolSize(at *field.Path, s *NodePoolSpec) {
	within(c, at.Child("count"), s.Count, 0, maxPoolSize)
	within(c, at.Child("min"), s.Min, 0, maxPoolSize)
	within(c, at.Child("max"), s.Max, 0, maxPoolSize)
	switch {
	case s.Count != nil:
		c.forbid(s.Min != nil || s.Max != nil, at.Child("count"), "give either count, or min and max")
	case s.Min == nil || s.Max == nil:
		c.add(field.Required(at.Child("count"), "give either count, or both min and max"))
	case *s.Min > *s.Max:
		c.add(field.Invalid(at.Child("min"), *s.Min, "must not be more than max"))
	}
	const fixed = "only a pool with min and max is scaled down"
	if after := s.ScaleDownAfter; after != nil {
		c.forbid(!s.Autoscaled(), at.Child("scaleDownAfter"), fixed)
		c.forbid(after.Duration < 0, at.Child("scaleDownAfter"), "must not be negative")
	}
	if share := s.ScaleDownUtilization; share != nil {
		c.forbid(!s.Autoscaled(), at.Child("scaleDownUtilization"), fixed)
		if inRange := *share >= 0 && *share <= 1; !inRange {
			c.add(field.Invalid(at.Child("scaleDownUtilization"), *share, "must be from 0 to 1"))
		}
	}
}

func (c *checker) labelValue(at *field.Path, value string) {
	for _, problem := range validation.IsValidLabelValue(value) {
		c.add(field.Invalid(at, value, problem))
	}
}

func (c *checker) taints(at *field.Path, taints []corev1.Taint) {
	seen := map[string]bool{}
	for i, taint := range taints {
		at := at.Index(i)
		c.errs = append(c.errs, metavalidation.ValidateLabelName(taint.Key, at.Child("key"))...)
		c.labelValue(at.Child("value"), taint.Value)
		c.require(taint.Effect != "", at.Child("effect"), "give NoSchedule, PreferNoSchedule or NoExecute")
		oneOf(c, at.Child("effect"), taint.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
		unique(c, at, seen, taint.Key+":"+string(taint.Effect))
	}
}
