package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

var errNoPort = errors.New("no local port is free; on Linux, widen net.ipv4.ip_local_port_range")

// Exhausted reports whether err says that this host is out of descriptors or ports,
// which waiting for the peer cannot cure.
func Exhausted(err error) bool { return OutOfDescriptors(err) || errors.Is(err, errNoPort) }

// explainDial tells a lack of ports from a lack of any address to dial from, for
// which the system gives the same error. UDP has ports of its own, so connecting
// by it, which sends nothing, fails only in the second case.
func explainDial(address string, err error) error {
	if !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return err
	}
	to, _ := netip.ParseAddrPort(address)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		if resolved, ok := op.Addr.(*net.TCPAddr); ok {
			to = resolved.AddrPort()
		}
	}
	probe, probeErr := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if probeErr != nil {
		return err
	}
	probe.Close()
	return fmt.Errorf("dial tcp %s: %w", address, errNoPort)
}
