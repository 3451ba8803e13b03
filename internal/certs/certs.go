// Package certs makes the certificates of joust's own servers, clusters and clients.
//
// Keys are ECDSA: one takes microseconds to make, where an RSA one would dominate start-up.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// Pair is a certificate and its key, in PEM. Stored files hold its JSON form.
type Pair struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// Holder says whom a certificate is for.
type Holder struct {
	Subject pkix.Name
	// Hosts are the names and addresses of a server.
	Hosts []string
	// Server and Client are the sides of a connection that it may take.
	Server, Client bool
}

// Named is a subject with only a common name.
func Named(name string) pkix.Name { return pkix.Name{CommonName: name} }

// NewAuthority returns a certificate that signs itself and can sign others.
func NewAuthority(h Holder) (Pair, error) {
	own := h.template()
	own.IsCA, own.BasicConstraintsValid = true, true
	own.KeyUsage |= x509.KeyUsageCertSign
	return sign(own, nil)
}

// Issue returns a certificate that p, an authority, has signed.
func (p Pair) Issue(h Holder) (Pair, error) {
	signer, err := p.TLS()
	if err != nil {
		return Pair{}, fmt.Errorf("reading the certificate authority: %w", err)
	}
	return sign(h.template(), &signer)
}

// TLS parses the pair.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Certificate, p.Key) }

// NewKey returns a key with no certificate, in PEM.
func NewKey() ([]byte, error) {
	_, text, err := newKey()
	return text, err
}

// newKey encodes as SEC 1, since kube-apiserver takes no public key from an ECDSA key in PKCS #8.
func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

// sign gives the template a new key. With no signer, that key signs.
func sign(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, keyText, err := newKey()
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), Key: keyText}, nil
}

func (h Holder) template() *x509.Certificate {
	c := &x509.Certificate{
		Subject:   h.Subject,
		NotBefore: time.Now().AddDate(0, 0, -1), // the clock may be set back
		NotAfter:  time.Now().AddDate(10, 0, 0),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	if h.Client {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if h.Server {
		c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range h.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else {
			c.DNSNames = append(c.DNSNames, host)
		}
	}
	return c
}
