package node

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

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// authority signs every certificate of one cluster. Its fields are PEM.
type authority struct {
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
	// AccountKey signs the tokens of service accounts.
	AccountKey []byte `json:"accountKey"`
}

var administrator = pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}

func newKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func template(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{Subject: subject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature}
}

func newAuthority(cluster string) (a authority, err error) {
	var key *ecdsa.PrivateKey
	if key, a.Key, err = newKey(); err != nil {
		return a, err
	}
	if _, a.AccountKey, err = newKey(); err != nil {
		return a, err
	}
	own := template(pkix.Name{CommonName: cluster})
	own.IsCA, own.BasicConstraintsValid, own.KeyUsage = true, true, own.KeyUsage|x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	a.Certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return a, err
}

// issue returns a certificate and key for a client, and for a server of these names and addresses.
func (a authority) issue(subject pkix.Name, hosts ...string) (certificate, keyPEM []byte, err error) {
	signer, err := tls.X509KeyPair(a.Certificate, a.Key)
	if err != nil {
		return nil, nil, fmt.Errorf("the cluster has no certificate authority: %w", err)
	}
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, nil, err
	}
	leaf := template(subject)
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, signer.Leaf, key.Public(), signer.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM, err
}

func (a authority) kubeconfig(name, server, serverName string, user pkix.Name) ([]byte, error) {
	certificate, key, err := a.issue(user)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, TLSServerName: serverName, CertificateAuthorityData: a.Certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: certificate, ClientKeyData: key}},
	})
}
