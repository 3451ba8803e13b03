package certs

import (
	"crypto/x509"
	"testing"

	"k8s.io/client-go/util/keyutil"
)

func TestACertificateServesOnlyItsHostsAndSide(t *testing.T) {
	authority, err := NewAuthority(Holder{Subject: Named("authority")})
	if err != nil {
		t.Fatal(err)
	}
	issued, err := authority.Issue(Holder{Subject: Named("server"), Hosts: []string{"api.test", "127.0.0.1"}, Server: true})
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := issued.TLS()
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority.Certificate)
	for _, c := range []struct {
		host  string
		use   x509.ExtKeyUsage
		valid bool
	}{
		{"api.test", x509.ExtKeyUsageServerAuth, true},
		{"127.0.0.1", x509.ExtKeyUsageServerAuth, true},
		{"other.test", x509.ExtKeyUsageServerAuth, false},
		{"", x509.ExtKeyUsageClientAuth, false},
	} {
		_, err := parsed.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: c.host, KeyUsages: []x509.ExtKeyUsage{c.use}})
		if (err == nil) != c.valid {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if _, err := (Pair{}).Issue(Holder{}); err == nil {
		t.Error("an empty authority signed a certificate")
	}
}

func TestKubernetesTakesAPublicKeyFromNewKey(t *testing.T) {
	key, err := NewKey()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := keyutil.ParsePublicKeysPEM(key); err != nil {
		t.Error(err)
	}
}
