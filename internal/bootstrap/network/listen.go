package network

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
)

// Listener is a listener with the addresses at which to offer it.
type Listener struct {
	net.Listener
	Offered  []string // to other hosts, best first
	Loopback string   // for processes of the same Stack; empty if there is none
}

// ListenLocal listens on loopback alone.
func (p Policy) ListenLocal() (*Listener, error) {
	l, err := p.listen([]string{"127.0.0.1"}, 0)
	if err != nil && Unroutable(err) {
		l, err = p.listen([]string{"::1"}, 0)
	}
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: l, Loopback: l.Addr().String()}, nil
}

// ListenAt listens at just the given address.
func ListenAt(address string) (*Listener, error) {
	l, err := listenAt(address)
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: l, Loopback: l.Addr().String()}, nil
}

// Listen listens for other hosts: on the policy's interfaces, or else on all. If
// port is zero it picks one that the policy allows. See Usable for known.
func (p Policy) Listen(port int, known netip.Addr) (*Listener, error) {
	usable, err := p.Usable(known)
	if err != nil {
		return nil, err
	}
	hosts := []string{""}
	if len(p.Interfaces) > 0 {
		hosts = nil
		for _, a := range usable {
			hosts = append(hosts, a.IP.String())
		}
	} else if all, _ := Local(); !slices.ContainsFunc(all, func(a Address) bool { return a.IP.Is4() }) {
		hosts = []string{anyIPv6}
	}
	inner, err := p.listen(hosts, port)
	if err != nil {
		return nil, err
	}
	l, chosen := &Listener{Listener: inner}, uint16(inner.Addr().(*net.TCPAddr).Port)
	for _, a := range usable {
		l.Offered = append(l.Offered, netip.AddrPortFrom(a.IP, chosen).String())
	}
	if len(p.Interfaces) == 0 {
		l.Loopback = net.JoinHostPort("127.0.0.1", strconv.Itoa(int(chosen)))
	}
	return l, nil
}

// Near returns the addresses at which a process of the same Stack reaches l.
func (l *Listener) Near() []string {
	if l.Loopback == "" {
		return l.Offered
	}
	return append([]string{l.Loopback}, l.Offered...)
}

// anyPortTries bounds the search for a port that is free on several addresses.
const anyPortTries = 16

// listen listens on one port of each host.
func (p Policy) listen(hosts []string, port int) (l net.Listener, err error) {
	if port != 0 {
		return listenAll(hosts, port)
	}
	if p.FirstPort == 0 {
		for range anyPortTries {
			if l, err = listenAll(hosts, 0); !inUse(err) {
				return l, err
			}
		}
		return nil, fmt.Errorf("%w: %w", err, errNoPort)
	}
	// Ranks start at random places, so that they seldom try the same port.
	n := p.LastPort - p.FirstPort + 1
	for i, first := 0, rand.N(n); i < n; i++ {
		if l, err = listenAll(hosts, p.FirstPort+(first+i)%n); !inUse(err) {
			return l, err
		}
	}
	return nil, fmt.Errorf("no port is free in %s %d-%d; a host needs one for each of its ranks, and one for the meeting point: %w",
		EnvPorts, p.FirstPort, p.LastPort, err)
}

// anyIPv6 is where a host with no IPv4 address listens. Go listens for both families
// only if it can bind 127.0.0.1, and otherwise for IPv4 alone unless told "tcp6".
const anyIPv6 = "::"

func listenAt(address string) (net.Listener, error) {
	family := "tcp"
	if host, _, _ := net.SplitHostPort(address); host == anyIPv6 {
		family = "tcp6"
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false) // its sockets are slower even when the caller does not use it
	return config.Listen(context.Background(), family, address)
}

func listenAll(hosts []string, port int) (net.Listener, error) {
	all := &joined{accepted: make(chan accepted), closed: make(chan struct{})}
	for _, host := range hosts {
		l, err := listenAt(net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			all.Close()
			return nil, err
		}
		if len(hosts) == 1 {
			return l, nil
		}
		port, all.parts = l.Addr().(*net.TCPAddr).Port, append(all.parts, l)
		all.running.Go(func() { all.relay(l) })
	}
	return all, nil
}

// joined is several listeners as one.
type joined struct {
	parts    []net.Listener
	accepted chan accepted
	closed   chan struct{}
	once     sync.Once
	running  sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func (j *joined) relay(l net.Listener) {
	for {
		c, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		select {
		case j.accepted <- accepted{c, err}:
		case <-j.closed:
			if c != nil {
				c.Close()
			}
		}
	}
}

func (j *joined) Accept() (net.Conn, error) {
	select {
	case a := <-j.accepted:
		return a.conn, a.err
	case <-j.closed:
		return nil, net.ErrClosed
	}
}

func (j *joined) Addr() net.Addr { return j.parts[0].Addr() }

func (j *joined) Close() error {
	j.once.Do(func() { close(j.closed) })
	for _, l := range j.parts {
		l.Close()
	}
	j.running.Wait()
	return nil
}
