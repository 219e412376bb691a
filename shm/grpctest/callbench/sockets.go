package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/proc/coll"
)

const serverName = "bench"

// An invitation tells the client how to reach the server.
type invitation struct {
	Network, Address string
	Certificate      []byte
}

// connectSockets returns a listener on the server, and a connection to it on the client.
func connectSockets(ctx context.Context, world *proc.Comm, p path) (conn net.Conn, l net.Listener, err error) {
	var to invitation
	if world.Rank() == server {
		if l, to, err = listen(p); err != nil {
			return nil, nil, err
		}
	}
	if err := coll.BcastValue(ctx, world, server, &to); err != nil || world.Rank() == server {
		return nil, l, err
	}
	if conn, err = net.Dial(to.Network, to.Address); err != nil || p != encrypted {
		return conn, nil, err
	}
	certificate, err := x509.ParseCertificate(to.Certificate)
	if err != nil {
		return nil, nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: serverName}), nil, nil
}

func listen(p path) (net.Listener, invitation, error) {
	to := invitation{Network: "tcp", Address: "127.0.0.1:0"}
	if p == local {
		to = invitation{Network: "unix", Address: filepath.Join(os.TempDir(), "callbench-"+rand.Text()[:8])}
	}
	l, err := net.Listen(to.Network, to.Address)
	if err != nil {
		return nil, to, err
	}
	to.Address = l.Addr().String()
	if p != encrypted {
		return l, to, nil
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, to, err
	}
	template := &x509.Certificate{DNSNames: []string{serverName}, NotAfter: time.Now().Add(24 * time.Hour)}
	to.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	own := tls.Certificate{Certificate: [][]byte{to.Certificate}, PrivateKey: private}
	return tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{own}}), to, err
}
