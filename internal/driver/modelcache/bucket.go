package modelcache

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// signer makes AWS Signature Version 4 for requests with no body.
type signer struct{ keyID, secret, session, region string }

// bucket reaches S3, and the stores that speak its protocol.
func (c Cache) bucket(s Source) remote {
	name, key, _ := strings.Cut(strings.TrimRight(s.Location, "/"), "/")
	sign := signer{
		c.Getenv("AWS_ACCESS_KEY_ID"), c.Getenv("AWS_SECRET_ACCESS_KEY"), c.Getenv("AWS_SESSION_TOKEN"),
		cmp.Or(c.Getenv("AWS_REGION"), c.Getenv("AWS_DEFAULT_REGION"), "us-east-1"),
	}
	store, base := client{hint: "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION"}, ""
	switch own := cmp.Or(c.Getenv("AWS_ENDPOINT_URL_S3"), c.Getenv("AWS_ENDPOINT_URL")); {
	case s.Protocol == OSS:
		_, endpoint, _ := strings.Cut(name, ".")
		region, _, _ := strings.Cut(strings.TrimPrefix(endpoint, "oss-"), ".")
		sign = signer{keyID: c.Getenv("OSS_ACCESS_KEY_ID"), secret: c.Getenv("OSS_ACCESS_KEY_SECRET"), region: region}
		store.hint, base = "Check OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET", "https://"+name
	case own != "":
		base = strings.TrimRight(own, "/") + "/" + name
	case s.Protocol == GCS:
		base = "https://storage.googleapis.com/" + name
	default:
		base = "https://s3." + sign.region + ".amazonaws.com/" + name
	}
	if u, err := url.Parse(base); err == nil && sign.keyID != "" {
		store.origin, store.authorize = originOf(u), func(r *http.Request) { sign.sign(r, time.Now()) }
	}
	return remote{client: store, list: func(ctx context.Context) ([]file, error) {
		if s.File != "" { // a reader of one object need not be allowed to list
			return []file{{Path: s.File, Size: -1, url: base + "/" + escapeKey(key)}}, nil
		}
		return listObjects(ctx, store, base, key+"/")
	}}
}

func listObjects(ctx context.Context, store client, base, prefix string) (files []file, err error) {
	query := url.Values{"list-type": {"2"}, "prefix": {prefix}}
	for range maxPages {
		var page struct {
			NextContinuationToken string
			Contents              []struct {
				Key, ETag string
				Size      int64
			}
		}
		if _, err := read(ctx, store, base+"/?"+escapeQuery(query), xml.Unmarshal, &page); err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if !strings.HasSuffix(object.Key, "/") {
				files = append(files, file{Path: strings.TrimPrefix(object.Key, prefix), Size: object.Size, ID: object.ETag, url: base + "/" + escapeKey(object.Key)})
			}
		}
		if page.NextContinuationToken == "" {
			return files, nil
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
	return nil, failure(Refused, "the list of objects goes on for more than %d pages", maxPages)
}

func escapeQuery(query url.Values) string { return strings.ReplaceAll(query.Encode(), "+", "%20") }

func escapeKey(key string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key))
}

func (s signer) sign(r *http.Request, now time.Time) {
	stamp, emptyBody := now.UTC().Format("20060102T150405Z"), fmt.Sprintf("%x", sha256.Sum256(nil))
	r.Header.Set("X-Amz-Content-Sha256", emptyBody)
	r.Header.Set("X-Amz-Date", stamp)
	names, headers := "host;x-amz-content-sha256;x-amz-date", fmt.Sprintf("host:%s\nx-amz-content-sha256:%s\nx-amz-date:%s\n", r.URL.Host, emptyBody, stamp)
	if s.session != "" {
		r.Header.Set("X-Amz-Security-Token", s.session)
		names, headers = names+";x-amz-security-token", headers+"x-amz-security-token:"+s.session+"\n"
	}
	request := strings.Join([]string{r.Method, r.URL.EscapedPath(), escapeQuery(r.URL.Query()), headers, names, emptyBody}, "\n")
	scope := []string{stamp[:8], s.region, "s3", "aws4_request"}
	signature := []byte("AWS4" + s.secret)
	for _, part := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(request)))) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s,SignedHeaders=%s,Signature=%x", s.keyID, strings.Join(scope, "/"), names, signature))
}
