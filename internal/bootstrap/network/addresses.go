package network

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
)

// maxAddresses bounds what a rank offers, and so how long a dial can take.
const maxAddresses = 8

// Address is one of this host's addresses.
type Address struct {
	IP        netip.Addr
	Interface string
}

// Local returns the addresses of the interfaces that are up. Link-local ones are
// left out, since they mean nothing without the dialler's own name for the link.
func Local() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	var all []Address
	for _, i := range interfaces {
		addrs, err := i.Addrs()
		if err != nil || i.Flags&net.FlagUp == 0 {
			continue
		}
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
				all = append(all, Address{prefix.Addr().Unmap(), i.Name})
			}
		}
	}
	return all, nil
}

// Usable returns the addresses to offer to other hosts, best first. Known is one
// that has been seen to reach another host, if there is any.
func (p Policy) Usable(known netip.Addr) ([]Address, error) {
	all, err := Local()
	if err != nil {
		return nil, err
	}
	return p.choose(all, known)
}

func (p Policy) choose(all []Address, known netip.Addr) ([]Address, error) {
	chosen := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
		if len(p.Interfaces) > 0 {
			return p.preference(a) < 0
		}
		return a.IP.IsLoopback()
	})
	if len(chosen) == 0 && len(p.Interfaces) > 0 {
		var have []string
		for _, a := range all {
			have = append(have, a.Interface+" "+a.IP.String())
		}
		return nil, fmt.Errorf("%s is %q, and this host has only %s", EnvIface, strings.Join(p.Interfaces, ","), strings.Join(have, ", "))
	}
	slices.SortStableFunc(chosen, func(a, b Address) int {
		return cmp.Or(cmp.Compare(p.preference(a), p.preference(b)), cmp.Compare(a.penalty(known), b.penalty(known)))
	})
	return chosen[:min(len(chosen), maxAddresses)], nil
}

// preference returns which of the policy's choices takes an address, or -1.
func (p Policy) preference(a Address) int {
	return slices.IndexFunc(p.Interfaces, func(choice string) bool {
		prefix, _ := netip.ParsePrefix(choice)
		ip, _ := netip.ParseAddr(choice)
		named, _ := path.Match(choice, a.Interface)
		return named || prefix.Contains(a.IP) || ip == a.IP
	})
}

// Interfaces with these names usually lead to containers, virtual machines or a
// tunnel. They are tried last, and never dropped: one may be the only link.
var sideLinks = []string{"docker", "br-", "virbr", "lxcbr", "lxdbr", "cni", "podman", "vmnet", "vboxnet", "tun", "utun", "tap", "bridge", "vEthernet"}

// penalty ranks an address by how likely it is not to reach other hosts.
func (a Address) penalty(known netip.Addr) (n int) {
	if a.IP == known {
		return 0
	}
	if a.IP.IsLinkLocalUnicast() || slices.ContainsFunc(sideLinks, func(name string) bool { return strings.HasPrefix(a.Interface, name) }) {
		n = 2
	}
	if a.IP.Is6() {
		n++
	}
	return n + 1
}

// Stack names this process's network stack. Processes for which it is the same
// reach each other by loopback. Machine names the kernel.
func Stack(machine string) string {
	namespace, _ := os.Readlink("/proc/self/ns/net") // only Linux has several
	all, _ := Local()                                // clones of one virtual machine differ in these alone
	sum := sha256.Sum256(fmt.Append(nil, machine, namespace, all))
	return hex.EncodeToString(sum[:12])
}
