package proc_test

import (
	"crypto/fips140"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weft/weft/proc"
	"github.com/weft/weft/tcp"
)

func TestOnlyALongSecretFormsAJobWhereOnlyFIPSAlgorithmsAreAllowed(t *testing.T) {
	if !fips140.Enforced() { // which only the start of a process can change
		self, err := os.Executable()
		must(t, err)
		cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GODEBUG=fips140=only")
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	must(t, mentions(errOf(proc.Init(t.Context(), proc.WithRank(1), proc.WithSize(2), proc.WithRoot("127.0.0.1:1"), proc.WithSecret("only thirteen"))), "WEFT_SECRET", "14"))
	must(t, mentions(errOf(tcp.Listen("127.0.0.1:0", tcp.Config{Secret: []byte("only thirteen")})), "fips140", "14"))
	for _, encrypt := range []bool{false, true} {
		m := newMeeting(t, 2, proc.WithSecret("fourteen bytes"), proc.WithTransport("tcp"), proc.WithTLS(encrypt))
		formJob(t, m.join(t.Context(), 0), m.join(t.Context(), 1))
	}
}
