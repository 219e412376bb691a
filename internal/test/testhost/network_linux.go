package testhost

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

// Subnet holds the hosts' addresses. It is reserved for tests of networks.
var Subnet = netip.MustParsePrefix("198.18.0.0/16")

// A Network is a bridge and the hosts on it. Its methods, and those of its hosts
// and their processes, belong to the test's goroutine.
type Network struct {
	t      testing.TB
	bridge *Host
	hosts  []*Host
	lastIP netip.Addr
}

// NewNetwork returns a network with no hosts, which ends with the test.
func NewNetwork(t testing.TB) *Network {
	t.Helper()
	testenv.Root(t)
	for _, program := range []string{"ip", "nsenter", "mount"} {
		testenv.Program(t, program)
	}
	n := &Network{t: t, bridge: boot(t, "bridge"), lastIP: Subnet.Addr()}
	n.bridge.Shell("ip link add br0 up type bridge mcast_snooping 0")
	return n
}

// Hosts returns count hosts, named node0 and upward, on a new network.
func Hosts(t testing.TB, count int) []*Host {
	t.Helper()
	n := NewNetwork(t)
	for i := range count {
		n.Add("node" + strconv.Itoa(i))
	}
	return n.hosts
}

// Add adds a host, and rewrites every host's /etc/hosts to list them all.
func (n *Network) Add(name string) *Host {
	n.t.Helper()
	h, port := boot(n.t, name), "port"+strconv.Itoa(len(n.hosts))
	n.lastIP = n.lastIP.Next()
	h.IP, n.hosts = n.lastIP, append(n.hosts, h)

	// This runs among the machine's process ids, since it names the host by one.
	n.bridge.runOnNetwork("ip", "link", "add", port, "up", "master", "br0", "type", "veth", "peer", "name", "eth0", "netns", h.pid)
	h.Shell(fmt.Sprintf("ip address add %s/%d dev eth0; ip link set eth0 up", h.IP, Subnet.Bits()))

	var names strings.Builder
	for _, each := range n.hosts {
		fmt.Fprintln(&names, each.IP, each.Name)
	}
	for _, each := range n.hosts {
		each.SetNames(names.String())
	}
	return h
}
