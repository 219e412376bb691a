package proc_test

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testjob"
)

// listeners returns the addresses at which this process accepts TCP connections.
func listeners(t *testing.T) []netip.Addr {
	const local, state, inode, listening = 1, 3, 9, "0A"
	open := descriptors()
	var addrs []netip.Addr
	for _, name := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		table, _ := os.ReadFile(name) // the second is absent without IPv6
		for line := range strings.Lines(string(table)) {
			f := strings.Fields(line)
			ours := func(d string) bool { return strings.HasSuffix(d, " socket:["+f[inode]+"]") }
			if f[state] != listening || !slices.ContainsFunc(open, ours) {
				continue
			}
			digits, _, _ := strings.Cut(f[local], ":")
			ip, err := hex.DecodeString(digits)
			must(t, err)
			// The kernel prints each four bytes as a number in the host's order.
			for word := range slices.Chunk(ip, 4) {
				binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
			}
			addr, _ := netip.AddrFromSlice(ip)
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func TestJobOnOneHostListensOnLoopbackOnly(t *testing.T) {
	testjob.Each(t, func(t *testing.T, c testjob.Config) {
		c.Start(t, 3)
		addrs := listeners(t)
		if c.Path == testjob.TCP && len(addrs) == 0 {
			t.Error("found no listener")
		}
		for _, addr := range addrs {
			if !addr.IsLoopback() {
				t.Errorf("listening at %v", addr)
			}
		}
	})
}
