package cluster

import (
	"fmt"
	"os"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
	"github.com/weft/weft/internal/test/testhost"
)

// Each host's /run is its own, so nothing that a session stores is shared or kept.
const sshdConfig = `HostKey %[1]s/key
AuthorizedKeysFile %[1]s/key.pub
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
PidFile none
SetEnv HOME=/run/home TMPDIR=/run/tmp PATH=%[2]s:/usr/bin:/bin
`

const sshConfig = `IdentityFile %[1]s/key
IdentityAgent none
UserKnownHostsFile %[1]s/known_hosts
BatchMode yes
KexAlgorithms curve25519-sha256
`

// startSSH starts sshd on the hosts, with weft on the path of its sessions. It
// returns the variables with which "ssh" on any of them logs in to the others.
func startSSH(t *testing.T, hosts []*testhost.Host) (env []string) {
	t.Helper()
	sshd, ssh, folder := testenv.Program(t, "sshd"), testenv.Program(t, "ssh"), t.TempDir()
	hosts[0].Start(nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder+"/key").Success()
	public, err := os.ReadFile(folder + "/key.pub")
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, folder+"/known_hosts", "* "+string(public))
	writeFile(t, folder+"/sshd_config", fmt.Sprintf(sshdConfig, folder, bin))
	writeFile(t, folder+"/ssh_config", fmt.Sprintf(sshConfig, folder))
	// A child writes the script. Were it open here during another test's fork, it
	// could be too busy to run.
	hosts[0].Shell(fmt.Sprintf(`cd %s; printf '#!/bin/sh\nexec %s -F %[1]s/ssh_config "$@"\n' >ssh; chmod +x ssh`, folder, ssh))
	for _, h := range hosts {
		h.Shell("mkdir /run/sshd /run/home /run/tmp")
		h.Start(nil, sshd, "-D", "-e", "-f", folder+"/sshd_config").Await("Server listening")
	}
	return []string{"PATH=" + folder + ":" + os.Getenv("PATH"), "TMPDIR=/run/tmp"}
}
