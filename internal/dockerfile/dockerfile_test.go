package dockerfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/imageref"
)

const sample = `ARG REPO=other TAG=v1
ARG BASE=${REPO}:$TAG
FROM --platform=$BUILDPLATFORM \
  # base is ours
  ${BASE} AS base
FROM tools AS tools
FROM base
COPY --from=tools /a /a
COPY --from=0 /a /a
COPY --from=team/assets:v2 /b /b
RUN --mount=type=bind,from=cache,target=/c <<EOF
FROM nothing
EOF
FROM scratch
`

func TestBaseImages(t *testing.T) {
	refs, err := BaseImages(sample, []string{"REPO=base"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(refs), "[base:v1 tools team/assets:v2 cache]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRewriteKeepsLines(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		contents := strings.ReplaceAll(sample, "\n", newline)
		got, err := Rewrite(contents, nil, func(ref imageref.Ref) (string, bool) {
			return ref.WithTag("new").String(), ref.Tag != "v2"
		})
		if err != nil {
			t.Fatal(err)
		}
		want := strings.NewReplacer("${BASE} AS", "other:new AS", "FROM tools", "FROM tools:new", "from=cache", "from=cache:new").Replace(contents)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}
