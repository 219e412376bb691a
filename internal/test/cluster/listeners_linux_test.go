package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testhost"
)

// listenersOfJob runs four ranks on one host under "weft run", and returns what
// listened there meanwhile.
func listenersOfJob(t *testing.T, h *testhost.Host, transport string, env ...string) []netip.AddrPort {
	t.Helper()
	launcher := h.Start(env, built(t, "weft"), "run", "-n", "4", "--transport", transport, self, "survey", "hold")
	launcher.Await("survey:")
	found := listeners(t, h)
	launcher.Stdin.Close()
	wantSurvey(t, launcher.Success(), map[string]string{"shm": allShm, "tcp": allTCP}[transport])
	return found
}

func TestAJobOnOneHostUsesOnlyLoopback(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a VPN that answers nothing": "ip tuntap add tun0 mode tun; ip address add 198.19.0.1/24 dev tun0; ip link set tun0 up; ip route add default dev tun0",
		"no network":                 "true",
	} {
		t.Run(name, func(t *testing.T) {
			h := testhost.Hosts(t, 1)[0]
			h.SetNames("")
			h.Shell("ip link delete eth0; " + script)
			filter(t, h, "output", "meta l4proto { tcp, udp } th dport 53 counter", "oifname != lo meta l4proto { tcp, udp } counter")
			for _, transport := range []string{"shm", "tcp"} {
				found := listenersOfJob(t, h, transport)
				if len(found) == 0 || slices.ContainsFunc(found, func(a netip.AddrPort) bool { return !a.Addr().IsLoopback() }) {
					t.Errorf("over %s the listeners are %v", transport, found)
				}
			}
			if caught(h) {
				t.Errorf("the job looked up a name, or sent beyond loopback:\n%s", h.Shell("nft list ruleset"))
			}
		})
	}
}

func TestThePortRangeCoversEveryListener(t *testing.T) {
	t.Parallel()
	h := testhost.Hosts(t, 1)[0]
	// A job that never forms holds one port.
	h.Start([]string{"WEFT_RANK=0", "WEFT_SIZE=2", "WEFT_ROOT=node0:7003", secret}, self, "survey")
	awaitListener(t, h, 7003)

	// The later runs need every free port, and those that were just in use among them.
	for _, last := range []uint16{7007, 7005, 7005} {
		found := listenersOfJob(t, h, "tcp", fmt.Sprint("WEFT_PORTS=7000-", last))
		if len(found) != 6 || slices.ContainsFunc(found, func(a netip.AddrPort) bool { return a.Port() < 7000 || a.Port() > last }) {
			t.Errorf("the listeners are %v, want the busy port, the launcher and four ranks, in 7000-%d", found, last)
		}
	}
	h.Start([]string{"WEFT_PORTS=7000-7004"}, built(t, "weft"), "run", "-n", "4", "--transport", "tcp", self, "survey").Failure("WEFT_PORTS 7000-7004")
}

func TestTheChosenInterfaceAndPortsCarryEverything(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	for n, h := range hosts {
		h.Shell("ip link add fast0 link eth0 up type macvlan mode bridge; ip address add " + secondIP(n) + "/24 dev fast0")
		calls := "tcp dport != 22 tcp flags & (syn | ack) == syn"
		filter(t, h, "output", calls+" ip daddr != 198.19.0.0/24 counter", calls+" tcp dport != 7000-7002 counter")
	}
	env, weft := append(startSSH(t, hosts), "WEFT_PORTS=7000-7002"), built(t, "weft")
	for _, choice := range []string{"fast0", "ib*,fast*", "198.19.0.0/24"} {
		launcher := hosts[0].Start(append(env, "WEFT_IFACE="+choice), weft, "run", "--hosts", "node0:2,node1:2", self, "survey", "hold")
		launcher.Await("survey:")
		for n, h := range hosts {
			found := slices.DeleteFunc(listeners(t, h), func(a netip.AddrPort) bool { return a.Port() == 22 })
			if len(found) < 2 || slices.ContainsFunc(found, func(a netip.AddrPort) bool { return !strings.HasPrefix(a.String(), secondIP(n)+":700") }) {
				t.Errorf("with WEFT_IFACE=%s, %s listens at %v", choice, h.Name, found)
			}
			if caught(h) {
				t.Errorf("with WEFT_IFACE=%s, %s dialled elsewhere:\n%s", choice, h.Name, h.Shell("nft list ruleset"))
			}
		}
		launcher.Stdin.Close()
		wantSurvey(t, launcher.Success(), twoByTwo)
	}
}

func TestAnInterfaceThatIsNotThereIsNamed(t *testing.T) {
	t.Parallel()
	env := []string{"WEFT_RANK=0", "WEFT_SIZE=2", root, secret, "WEFT_IFACE=ib0"}
	h := testhost.Hosts(t, 1)[0]
	h.Start(env, self, "survey").Failure(`WEFT_IFACE is "ib0"`, "eth0 "+h.IP.String())
}
