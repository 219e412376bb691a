package tcp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
)

// TLS here only encrypts. Its certificate is made on the spot and proves nothing.
// What authenticates both ends is the handshake's proofs, which cover a value that
// TLS derives from the session's keys: anyone in the middle has two sessions, and
// the proofs fail.

const exporterLabel = "EXPORTER-weft-handshake"

func newServerConfig() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates:                []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}

func tlsClient(c net.Conn) *tls.Conn {
	return tls.Client(c, &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true})
}

// secure completes the TLS handshake, and binds the transcript to its session.
func (t *transcript) secure(c *tls.Conn) (_ net.Conn, err error) {
	if err := c.Handshake(); err != nil {
		return nil, err
	}
	state := c.ConnectionState()
	t.session, err = state.ExportKeyingMaterial(exporterLabel, nil, 32)
	return c, err
}
