package node

import (
	"crypto/x509/pkix"
	"errors"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/joust-dev/joust/internal/certs"
)

// authority signs every certificate of one cluster.
type authority struct {
	certs.Pair
	// AccountKey signs the tokens of service accounts. It is PEM.
	AccountKey []byte `json:"accountKey"`
}

var administrator = pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}

func newAuthority(cluster string) (authority, error) {
	own, err := certs.NewAuthority(certs.Holder{Subject: certs.Named(cluster)})
	accountKey, keyErr := certs.NewKey()
	return authority{Pair: own, AccountKey: accountKey}, errors.Join(err, keyErr)
}

// issue returns a certificate and key for a client, and for a server of these names and addresses.
func (a authority) issue(subject pkix.Name, hosts ...string) (certificate, key []byte, err error) {
	issued, err := a.Issue(certs.Holder{Subject: subject, Hosts: hosts, Server: true, Client: true})
	return issued.Certificate, issued.Key, err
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
