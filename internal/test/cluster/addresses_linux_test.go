package cluster

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/weft/weft/internal/test/testhost"
)

const (
	// newCalls matches a connection's first packet from another host, unless it is
	// for sshd or WEFT_ROOT.
	newCalls = "iifname eth0 tcp dport != { 22, 7000 } tcp flags & (syn | ack) == syn"

	noIPv6 = "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6"
)

// secondIP is an address for the nth host, beside the one that its name stands for.
func secondIP(n int) string { return fmt.Sprintf("198.19.0.%d", n+1) }

func addSecondIP(h *testhost.Host, n int) { h.Shell("ip address add " + secondIP(n) + "/24 dev eth0") }

func addIPv6(h *testhost.Host, n int) {
	h.Shell(fmt.Sprintf("ip address add 2001:db8::%d/64 dev eth0 nodad", n+1))
}

// A topology turns two plain hosts into awkward ones.
type topology struct {
	prepare func(t *testing.T, h *testhost.Host, n int)
	names   [2]string // how to call the hosts, if not node0 and node1
	drops   bool      // a firewall must have met a packet
}

func onEach(script string) func(*testing.T, *testhost.Host, int) {
	return func(_ *testing.T, h *testhost.Host, _ int) { h.Shell("IP=" + h.IP.String() + "; " + script) }
}

var topologies = map[string]topology{
	"a bridge has one address on every host": {
		// Nothing in the second one's name gives it away, and it is listed first.
		prepare: onEach(`ip link add docker0 up type bridge; ip address add 198.19.1.1/24 dev docker0
			ip link add lan0 up type bridge; ip address add 198.19.2.1/24 dev lan0
			ip link add lan1 up type bridge; ip address flush eth0; ip link set eth0 master lan1; ip address add $IP/16 dev lan1`),
	},
	"a bridge is the only link": {
		prepare: onEach("ip link add br-lan up type bridge; ip address flush eth0; ip link set eth0 master br-lan; ip address add $IP/16 dev br-lan"),
	},
	"the best address drops packets": {
		prepare: func(t *testing.T, h *testhost.Host, n int) {
			addSecondIP(h, n)
			filter(t, h, "input", "ip daddr "+h.IP.String()+" "+newCalls+" counter drop")
		},
		drops: true,
	},
	"a host's own name is loopback": {
		prepare: func(_ *testing.T, h *testhost.Host, n int) {
			h.SetNames(fmt.Sprintf("127.0.1.1 %s\n198.18.0.%d node%d\n", h.Name, 2-n, 1-n))
		},
	},
	"IPv6 is off": {prepare: onEach(noIPv6)},
	"IPv6 is only link-local": {
		prepare: func(_ *testing.T, h *testhost.Host, n int) {
			h.Shell(fmt.Sprintf("ip address add fe80::%d/64 dev eth0 nodad", n+1))
		},
	},
	"IPv6 is off on one host": {
		prepare: func(_ *testing.T, h *testhost.Host, n int) {
			addIPv6(h, n)
			if n == 1 {
				h.Shell(noIPv6)
			}
		},
	},
	"there is only IPv6": {
		prepare: func(_ *testing.T, h *testhost.Host, n int) {
			addIPv6(h, n)
			h.Shell("ip -4 address flush eth0; ip -4 address flush lo")
		},
		names: [2]string{"[2001:db8::1]", "[2001:db8::2]"},
	},
}

var uselessOffer = regexp.MustCompile(`addresses=.*(127\.\d+\.\d+\.\d+|\[::1\]|fe80:)`)

func TestAddressesChooseThemselves(t *testing.T) {
	t.Parallel()
	for name, c := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts := testhost.Hosts(t, 2)
			for n, h := range hosts {
				c.prepare(t, h, n)
			}
			if c.names[0] == "" {
				c.names = [2]string{"node0", "node1"}
			}

			// With so few ports, an address that leads back to the dialler's own host
			// finds a rank of the same job there.
			env := []string{"WEFT_ROOT=" + c.names[0] + ":7000", "WEFT_PORTS=7001-7002", "WEFT_LOG=info"}
			output := startJob(hosts, 2, env, "survey").success(t)
			wantSurvey(t, output, twoByTwo)
			if offer := uselessOffer.FindString(output); offer != "" {
				t.Errorf("another host was offered %s", offer)
			}
			if c.drops && !caught(hosts[0]) && !caught(hosts[1]) {
				t.Error("no rank tried the address that drops packets")
			}

			env, list := startSSH(t, hosts), c.names[0]+":2,"+c.names[1]+":2"
			wantSurvey(t, hosts[0].Start(env, built(t, "weft"), "run", "--hosts", list, self, "survey").Success(), twoByTwo)
		})
	}
}

func TestAFailedDialListsEveryAddress(t *testing.T) {
	t.Parallel()
	hosts := testhost.Hosts(t, 2)
	for n, h := range hosts {
		addSecondIP(h, n)
		filter(t, h, "input", newCalls+" drop")
	}
	// Only rank 1 runs out of time, so it is the one to say why.
	place := []string{"WEFT_SIZE=2", root, secret}
	hosts[0].Start(append(place, "WEFT_RANK=0"), self, "survey")
	hosts[1].Start(append(place, "WEFT_RANK=1", "WEFT_PEER_TIMEOUT=1s"), self, "survey").
		Failure("rank 0", "WEFT_PEER_TIMEOUT", hosts[0].IP.String(), secondIP(0))
}
