//go:build !linux || weft_portable

package tcplink

func newPoller(m *Mesh) (poller, error) { return &relays{mesh: m}, nil }
