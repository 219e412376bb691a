package network

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func policyOf(iface, ports, tls string) (Policy, error) {
	return FromEnv(func(name string) (string, bool) {
		value := map[string]string{EnvIface: iface, EnvPorts: ports, EnvTLS: tls}[name]
		return value, value != ""
	})
}

func TestPolicyIsReadFromTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		iface, ports, tls string
		want              Policy
	}{
		{},
		{" ib*, 10.1.0.0/16,,eth0 ", "7000 - 7099", "On", Policy{[]string{"ib*", "10.1.0.0/16", "eth0"}, 7000, 7099, true}},
		{"fd00::/8", "65535", "0", Policy{[]string{"fd00::/8"}, 65535, 65535, false}},
	} {
		if got, err := policyOf(c.iface, c.ports, c.tls); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("got %+v, %v; want %+v", got, err, c.want)
		}
	}
}

func TestEveryBadVariableIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"eth[", "0-9", "maybe"}, {"10.1.0.0/33", "9-8", "2"}, {"eth0,a/b", "1-65536", "-"}, {`eth\`, "7000-", "tls"},
	} {
		_, err := policyOf(c[0], c[1], c[2])
		for _, name := range []string{EnvIface, EnvPorts, EnvTLS} {
			if err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%q gives %v, which does not name %s", c, err, name)
			}
		}
	}
}

func address(name, ip string) Address { return Address{netip.MustParseAddr(ip), name} }

var host = []Address{
	address("lo", "127.0.0.1"),
	address("docker0", "172.17.0.1"),
	address("eth0", "2001:db8::5"),
	address("eth1", "169.254.0.5"),
	address("eth0", "192.0.2.5"),
	address("ib0", "10.1.0.5"),
}

func TestAddressesAreOfferedBestFirst(t *testing.T) {
	for _, c := range []struct {
		name, iface string
		known       netip.Addr
		want        []int // indices into host
	}{
		{"IPv4, then IPv6, then side links", "", netip.Addr{}, []int{4, 5, 2, 1, 3}},
		{"one known to work leads", "", host[1].IP, []int{1, 4, 5, 2, 3}},
		{"the policy outranks it", "ib*,eth0", host[2].IP, []int{5, 2, 4}},
		{"a prefix and an address", "172.16.0.0/12,2001:db8::5", netip.Addr{}, []int{1, 2}},
		{"loopback only by name", "lo", netip.Addr{}, []int{0}},
	} {
		got, err := Policy{Interfaces: Split(c.iface)}.choose(host, c.known)
		if err != nil || !slices.EqualFunc(got, c.want, func(a Address, i int) bool { return a == host[i] }) {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestOnlyTheBestAddressesOfManyAreOffered(t *testing.T) {
	many := append(slices.Repeat(host[1:2], 2*maxAddresses), host[5])
	if got, err := (Policy{}).choose(many, netip.Addr{}); err != nil || len(got) != maxAddresses || got[0] != host[5] {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestPolicyThatMatchesNothingListsWhatTheHostHas(t *testing.T) {
	_, err := Policy{Interfaces: []string{"wlan0"}}.choose(host, netip.Addr{})
	if err == nil || !strings.Contains(err.Error(), `WEFT_IFACE is "wlan0"`) || !strings.Contains(err.Error(), "ib0 10.1.0.5") {
		t.Fatal(err)
	}
}

func FuzzAcceptedPolicyIsUsable(f *testing.F) {
	f.Add("ib*, 10.1.0.0/16", "7000-7099", "1")
	f.Add("[a-", "9-1", "")
	f.Fuzz(func(t *testing.T, iface, ports, tls string) {
		p, err := policyOf(iface, ports, tls)
		if err != nil {
			return
		}
		if (p.FirstPort == 0) != (strings.TrimSpace(ports) == "") || p.FirstPort > p.LastPort || p.LastPort > 65535 {
			t.Fatalf("%q gives the ports %d to %d", ports, p.FirstPort, p.LastPort)
		}
		if chosen, err := p.choose(host, netip.Addr{}); (err == nil) != (len(chosen) > 0) {
			t.Fatalf("%q gives %v, %v", iface, chosen, err)
		}
	})
}
