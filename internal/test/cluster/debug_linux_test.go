package cluster

import (
	"io"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
	"github.com/weft/weft/internal/test/testjob"
)

func TestARankOfAnotherHostRunsUnderDelve(t *testing.T) {
	if !testjob.Long() {
		t.Skip("it builds all of Go for a debugger; set WEFT_TEST_LONG=1")
	}
	dlv, hosts := testenv.Program(t, "dlv"), testhost.Hosts(t, 3)
	env, launcher := startSSH(t, hosts), []string{built(t, "weft"), "run", "--hosts", "node1:2,node2:2", "--debug", "3", heatPackage, "-steps", "50"}
	hosts[0].Start(env, launcher...).Failure("host node2: --debug needs Delve")
	hosts[0].Shell("cp " + dlv + " " + bin)
	p := hosts[0].Start(env, launcher...)
	_, err := io.WriteString(p.Stdin, "break main.run\ncontinue\nprint p.steps*1000+world.rank\ncontinue\nexit\n")
	check(err)
	wantOnce(t, p.Success(), append(heatReport, "50003\n")...)
}
