package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

// serveNames is a name server to which every name has the IPv4 address in its argument.
func serveNames() {
	const headerBytes, typeA = 12, 1
	ip := netip.MustParseAddr(os.Args[2])
	socket, err := net.ListenPacket("udp", ":53")
	check(err)
	fmt.Println("serving")
	for query := make([]byte, 512); ; {
		_, asker, err := socket.ReadFrom(query)
		check(err)
		nameEnd := headerBytes + bytes.IndexByte(query[headerBytes:], 0) + 1
		reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[headerBytes:nameEnd+4]...)
		if binary.BigEndian.Uint16(query[nameEnd:]) == typeA {
			reply[7] = 1 // the number of answers
			// The question's name, the type, the class, a life of 60 s and the address's length.
			reply = append(append(reply, 0xc0, headerBytes, 0, typeA, 0, 1, 0, 0, 0, 60, 0, 4), ip.AsSlice()...)
		}
		_, err = socket.WriteTo(reply, asker)
		check(err)
	}
}

func TestAJobFormsThoughTheFirstNameServerNeverAnswers(t *testing.T) {
	onlyLong(t)
	t.Parallel()
	if _, err := os.Stat("/etc/resolv.conf"); err != nil {
		testenv.Missing(t, "an /etc/resolv.conf to mount over")
	}
	hosts := testhost.Hosts(t, 4)
	nodes, silent, working := hosts[:2], hosts[2], hosts[3]
	filter(t, silent, "input", "udp dport 53 counter drop")
	working.Start(nil, self, "names", nodes[0].IP.String()).Await("serving")
	for _, h := range nodes {
		h.Shell(fmt.Sprintf(`printf 'nameserver %%s\n' %s %s >/run/resolv.conf; mount -n --bind /run/resolv.conf /etc/resolv.conf`, silent.IP, working.IP))
	}
	wantSurvey(t, startJob(nodes, 2, []string{"WEFT_ROOT=root.weft.test:17000", "WEFT_JOIN_TIMEOUT=1m"}, "survey").success(t), twoByTwo)
	if !caught(silent) {
		t.Error("nobody asked the first name server")
	}
}

func TestAWrongSecretIsFinalThoughTheRootHasAnAddressThatRefuses(t *testing.T) {
	t.Parallel()
	h := testhost.Hosts(t, 1)[0]
	h.SetNames("::1 localhost\n")
	env := []string{"WEFT_SIZE=2", "WEFT_JOIN_TIMEOUT=1m"}
	h.Start(append(env, "WEFT_RANK=0", "WEFT_ROOT=127.0.0.1:17000", secret), self, "survey")
	h.Start(append(env, "WEFT_RANK=1", "WEFT_ROOT=localhost:17000", secret+" and more"), self, "survey").Failure("wrong WEFT_SECRET")
}
