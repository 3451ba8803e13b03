package modelcache

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/usererr"
)

const (
	maxListing = 32 << 20
	maxPages   = 1000
)

// TokenVariables name the variables whose values must stay out of logs.
var TokenVariables = []string{"HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "OSS_ACCESS_KEY_SECRET"}

func (c Cache) remote(s Source) remote {
	switch s.Protocol {
	case Huggingface:
		return c.huggingface(s)
	case ModelScope:
		return c.modelScope(s)
	case URL:
		address, fragment, _ := strings.Cut(s.Location, "#")
		only := file{Path: s.File, Size: -1, SHA256: strings.TrimPrefix(fragment, "sha256="), url: address}
		return remote{func(context.Context) ([]file, error) { return []file{only}, nil }, client{hint: "Check the credentials in the URL"}}
	}
	return c.bucket(s)
}

func escapePath(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// read decodes one page of a listing, and returns its headers.
func read[T any](ctx context.Context, c client, address string, unmarshal func([]byte, any) error, into *T) (http.Header, error) {
	reply, err := c.get(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxListing))
	if err == nil && unmarshal(text, into) != nil {
		err = failure(Refused, "%s did not answer with a list of files", shown(address))
	}
	return reply.Header, err
}

func (c Cache) huggingface(s Source) remote {
	endpoint := strings.TrimRight(cmp.Or(c.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	hub := client{hint: "If the name is right, the model is private or gated: set HF_TOKEN to a token that may read it"}
	if u, err := url.Parse(endpoint); err == nil && c.Getenv("HF_TOKEN") != "" {
		token := strings.TrimSpace(c.Getenv("HF_TOKEN"))
		hub = client{originOf(u), func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }, "Check that HF_TOKEN may read this model"}
	}
	id, revision := escapePath(s.Location), url.PathEscape(s.Revision)
	return remote{client: hub, list: func(ctx context.Context) (files []file, err error) {
		next := endpoint + "/api/models/" + id + "/tree/" + revision + "?recursive=true"
		for range maxPages {
			var page []struct {
				Type, Path, OID string
				Size            int64
				LFS             struct{ OID string }
			}
			header, err := read(ctx, hub, next, json.Unmarshal, &page)
			if err != nil {
				return nil, err
			}
			for _, item := range page {
				if item.Type == "file" {
					address := endpoint + "/" + id + "/resolve/" + revision + "/" + escapePath(item.Path)
					files = append(files, file{Path: item.Path, Size: item.Size, SHA256: item.LFS.OID, ID: item.OID, url: address})
				}
			}
			if next = nextLink(next, header.Get("Link")); next == "" {
				return files, nil
			}
		}
		return nil, failure(Refused, "the list of files goes on for more than %d pages", maxPages)
	}}
}

// nextLink returns the target of rel="next" in a Link header, or "".
func nextLink(current, header string) string {
	for link := range strings.SplitSeq(header, "<") {
		if target, params, _ := strings.Cut(link, ">"); strings.Contains(strings.ReplaceAll(params, `"`, ""), "rel=next") {
			base, _ := url.Parse(current) // it has just been fetched
			if u, err := base.Parse(target); err == nil {
				return u.String()
			}
		}
	}
	return ""
}

func (c Cache) modelScope(s Source) remote {
	endpoint := strings.TrimRight(cmp.Or(c.Getenv("JOUST_MODELSCOPE_ENDPOINT"), "https://modelscope.cn"), "/")
	if s.Revision == "main" {
		s.Revision = "master"
	}
	hub := client{hint: "Only public models can be fetched from ModelScope"}
	repo, query := endpoint+"/api/v1/models/"+escapePath(s.Location)+"/repo", "?Revision="+url.QueryEscape(s.Revision)
	return remote{client: hub, list: func(ctx context.Context) (files []file, err error) {
		var listing struct {
			Data struct {
				Files []struct {
					Type, Path, Sha256 string
					Size               int64
				}
			}
		}
		_, err = read(ctx, hub, repo+"/files"+query+"&Recursive=true", json.Unmarshal, &listing)
		for _, item := range listing.Data.Files {
			if item.Type != "tree" {
				files = append(files, file{Path: item.Path, Size: item.Size, SHA256: item.Sha256, url: repo + query + "&FilePath=" + url.QueryEscape(item.Path)})
			}
		}
		return files, err
	}}
}

// choose returns the listed files that a source asks for.
func choose(s Source, listed []file) (chosen []file, err error) {
	var names []string
	allowed, ignored := matcher(s.Allow), matcher(s.Ignore)
	for _, f := range listed {
		if names = append(names, f.Path); s.File != "" && f.Path != s.File || len(s.Allow) > 0 && !allowed(f.Path) || ignored(f.Path) {
			continue
		}
		if !isSafe(f.Path) {
			return nil, failure(UnsafePath, "%s lists the path %q, which would leave the cache", s, f.Path)
		}
		chosen = append(chosen, f)
	}
	switch {
	case len(chosen) > 0:
		slices.SortFunc(chosen, func(a, b file) int { return cmp.Compare(a.Path, b.Path) })
		return slices.CompactFunc(chosen, func(a, b file) bool { return a.Path == b.Path }), nil
	case s.File != "":
		return nil, failure(NotFound, "%s has no file %s%s", s.Location, s.File, usererr.DidYouMean(s.File, names))
	}
	return nil, failure(NotFound, "%s has %d files, and none of them is asked for", s, len(listed))
}

// matcher compiles globs. One that ends in a slash matches all that is in that folder.
func matcher(globs []string) func(name string) bool {
	var patterns []*regexp.Regexp
	for _, glob := range globs {
		if strings.HasSuffix(glob, "/") {
			glob += "*"
		}
		plain := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(glob, "?")))
		pattern, err := regexp.Compile("^" + strings.NewReplacer(`\[!`, "[^", `\[`, "[", `\]`, "]").Replace(plain) + "$")
		if err != nil { // a bracket that opens no class is itself
			pattern = regexp.MustCompile("^" + plain + "$")
		}
		patterns = append(patterns, pattern)
	}
	return func(name string) bool {
		return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
	}
}
