package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

var errNoPort = errors.New("no local port is free; on Linux, widen net.ipv4.ip_local_port_range")

// Exhausted reports whether err says that this host is out of descriptors or ports,
// which waiting for the peer cannot cure.
func Exhausted(err error) bool { return OutOfDescriptors(err) || errors.Is(err, errNoPort) }

// shortageTime is how long a listener may be out of descriptors before its callers are
// taken to be waiting in vain.
const shortageTime = 2 * time.Second

// Shortage follows the results of a listener's Accept.
type Shortage struct{ first, last time.Time } // of the current run of failures

// Lasts reports whether err ends a long run of failures for want of descriptors.
func (s *Shortage) Lasts(err error) bool {
	now := time.Now()
	if err == nil || now.Sub(s.last) > shortageTime/2 {
		s.first = now
	}
	s.last = now
	if now.Sub(s.first) <= shortageTime || !OutOfDescriptors(err) {
		return false
	}
	s.first = now
	return true
}

// Starved hears of a lasting Shortage, and may be nil. A rank that is still joining must
// then give up, since it may be waiting for the very rank that it cannot accept.
type Starved func(cause error)

// Tell passes on the error with which a connection has failed.
func (s Starved) Tell(err error) {
	if s != nil {
		s(fmt.Errorf("a connection with a peer cannot be made: %w", err))
	}
}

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
