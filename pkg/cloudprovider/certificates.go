package cloudprovider

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

// keyPair's fields are PEM.
type keyPair struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// newEndpoint makes an authority that signs one server and one client, and whose key is then forgotten.
func newEndpoint() (endpoint, error) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return endpoint{}, err
	}
	authority := blankCertificate("joust autoscaler authority")
	authority.IsCA, authority.BasicConstraintsValid, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	issue := func(name string, use x509.ExtKeyUsage) (keyPair, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return keyPair{}, err
		}
		leaf := blankCertificate(name)
		leaf.ExtKeyUsage, leaf.IPAddresses = []x509.ExtKeyUsage{use}, []net.IP{net.ParseIP(loopback)}
		signed, signErr := x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), signer)
		secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
		return keyPair{toPEM("CERTIFICATE", signed), toPEM("PRIVATE KEY", secret)}, errors.Join(signErr, keyErr)
	}
	own, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
	server, serverErr := issue("joust", x509.ExtKeyUsageServerAuth)
	client, clientErr := issue("cluster-autoscaler", x509.ExtKeyUsageClientAuth)
	return endpoint{Format: endpointFormat, Authority: toPEM("CERTIFICATE", own), Server: server, Client: client}, errors.Join(err, serverErr, clientErr)
}

func blankCertificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
	}
}

func toPEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
