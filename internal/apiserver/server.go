package apiserver

import (
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/certs"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/client"
)

// Server serves a handler on a free loopback port, over TLS, to those who show its token.
// Its key and token live only as long as it does.
type Server struct {
	Endpoint client.Endpoint

	http      *http.Server
	unpublish func() error
}

// Start serves api until Close.
func Start(api http.Handler) (*Server, error) {
	pair, err := certs.NewAuthority(certs.Holder{Subject: certs.Named("joust"), Hosts: []string{"localhost", "127.0.0.1"}, Server: true})
	var certificate tls.Certificate
	if err == nil {
		certificate, err = pair.TLS()
	}
	if err != nil {
		return nil, fmt.Errorf("make the API server's certificate: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, &usererr.Error{What: "cannot serve the API", Cause: err, Next: "Check that the loopback interface is up."}
	}
	s := &Server{Endpoint: client.Endpoint{
		URL:         "https://" + listener.Addr().String(),
		Certificate: pair.Certificate,
		Token:       rand.Text(),
	}}
	s.http = &http.Server{
		Handler:           requireToken(s.Endpoint.Token, api),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // a stranger's failed handshake is not the user's concern
	}
	go func() { _ = s.http.ServeTLS(listener, "", "") }() // it returns only once closed
	return s, nil
}

// Close drops every connection and withdraws what Publish wrote.
func (s *Server) Close() error {
	var err error
	if s.unpublish != nil {
		err = s.unpublish()
	}
	return errors.Join(err, s.http.Close())
}

func requireToken(token string, next http.Handler) http.HandlerFunc {
	want := []byte("Bearer " + token)
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1 {
			writeError(w, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		next.ServeHTTP(w, r)
	}
}
