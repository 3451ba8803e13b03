package cloudprovider

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/certs"
	"github.com/joust-dev/joust/internal/driver/freeport"
	"github.com/joust-dev/joust/internal/privatefile"
	"github.com/joust-dev/joust/pkg/cloudprovider/externalgrpc"
)

const (
	endpointFormat = 1
	loopback       = "127.0.0.1"
)

// endpoint is what a running cluster-autoscaler relies on, so it outlasts this process.
type endpoint struct {
	Format    int        `json:"format"`
	Port      int        `json:"port"`
	Authority []byte     `json:"authority"`
	Server    certs.Pair `json:"server"`
	Client    certs.Pair `json:"client"`
}

// CloudConfig is the file that cluster-autoscaler takes as --cloud-config.
type CloudConfig struct {
	Address string `json:"address"`
	Cert    string `json:"cert"`
	Key     string `json:"key"`
	CACert  string `json:"cacert"`
	Timeout string `json:"grpc_timeout"`
}

// Listener serves a Provider to the holders of one client certificate.
type Listener struct {
	// ConfigPath is the CloudConfig.
	ConfigPath string
	// Moved says that the remembered port was taken, so a running cluster-autoscaler must be restarted.
	Moved    bool
	listener net.Listener
	server   *grpc.Server
}

// Listen opens the port that dir remembers, or a new one, and writes the CloudConfig and its keys there.
func Listen(dir string, provider Provider) (*Listener, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	e, err := loadEndpoint(filepath.Join(dir, "endpoint.json"))
	if err != nil {
		return nil, err
	}
	own, err := e.Server.TLS()
	clients := x509.NewCertPool()
	if err != nil || !clients.AppendCertsFromPEM(e.Authority) {
		return nil, fmt.Errorf("the autoscaler's certificates are damaged: delete %s to get new ones", dir)
	}
	listener, err := listenOn(e.Port)
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	x := &Listener{ConfigPath: filepath.Join(dir, "cloud-config.yaml"), Moved: e.Port != 0 && e.Port != port, listener: listener}
	e.Port = port
	if err := e.save(x.ConfigPath); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	x.server = grpc.NewServer(grpc.UnaryInterceptor(containPanic), grpc.Creds(credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{own}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12,
	})))
	externalgrpc.RegisterCloudProviderServer(x.server, NewServer(provider))
	return x, nil
}

// listenOn opens the remembered port, or else one that the kernel will not give to a connection while it is closed.
func listenOn(remembered int) (net.Listener, error) {
	if remembered != 0 {
		if listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(remembered))); err == nil {
			return listener, nil
		}
	}
	claim, err := freeport.Take()
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	return net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(claim.Port)))
}

// containPanic fails the call and not the program.
func containPanic(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = status.Errorf(codes.Internal, "the provider panicked: %v", cause)
		}
	}()
	return handle(ctx, req)
}

// Serve answers until ctx ends, and closes the port.
func (x *Listener) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, x.server.Stop)()
	if err := x.server.Serve(x.listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// newEndpoint makes an authority that signs one server and one client, and whose key is then forgotten.
func newEndpoint() (endpoint, error) {
	authority, err := certs.NewAuthority(certs.Holder{Subject: certs.Named("joust autoscaler authority")})
	if err != nil {
		return endpoint{}, err
	}
	server, serverErr := authority.Issue(certs.Holder{Subject: certs.Named("joust"), Hosts: []string{loopback}, Server: true})
	client, clientErr := authority.Issue(certs.Holder{Subject: certs.Named("cluster-autoscaler"), Client: true})
	return endpoint{Format: endpointFormat, Authority: authority.Certificate, Server: server, Client: client}, errors.Join(serverErr, clientErr)
}

func loadEndpoint(path string) (e endpoint, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newEndpoint()
	}
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	if err == nil && e.Format != endpointFormat {
		err = fmt.Errorf("it has format %d, and this joust reads format %d", e.Format, endpointFormat)
	}
	if err != nil {
		return e, fmt.Errorf("cannot read %s: %w. Delete it to get a new port and new certificates", path, err)
	}
	return e, nil
}

// save writes the endpoint first, since the other files are made from it at each start.
func (e endpoint) save(configPath string) error {
	dir := filepath.Dir(configPath)
	config := CloudConfig{
		Address: net.JoinHostPort(loopback, strconv.Itoa(e.Port)), Timeout: "5s",
		Cert: filepath.Join(dir, "client.crt"), Key: filepath.Join(dir, "client.key"), CACert: filepath.Join(dir, "ca.crt"),
	}
	stored, storedErr := json.Marshal(e)
	text, textErr := yaml.Marshal(config)
	err := errors.Join(storedErr, textErr)
	write := func(path string, content []byte) {
		if err == nil {
			err = privatefile.Write(path, content)
		}
	}
	write(filepath.Join(dir, "endpoint.json"), stored)
	write(config.Cert, e.Client.Certificate)
	write(config.Key, e.Client.Key)
	write(config.CACert, e.Authority)
	write(configPath, text)
	return err
}
