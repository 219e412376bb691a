package launch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A system is what Go compiles for. The zero value leaves that to the go command.
type system struct {
	os, arch string
	arm      string // GOARM, if the default will not do
}

// architectures translates the output of "uname -m".
var architectures = map[string]string{
	"x86_64": "amd64", "amd64": "amd64",
	"aarch64": "arm64", "arm64": "arm64",
	"i386": "386", "i486": "386", "i586": "386", "i686": "386",
	"armv6l": "arm", "armv7l": "arm", "armv8l": "arm",
	"ppc64": "ppc64", "ppc64le": "ppc64le", "riscv64": "riscv64", "s390x": "s390x", "loongarch64": "loong64",
}

// parseSystem reads the words that "uname -sm" prints.
func parseSystem(uname []string) (system, error) {
	if len(uname) == 2 {
		s := system{os: strings.ToLower(uname[0]), arch: architectures[uname[1]]}
		if uname[1] == "armv6l" {
			s.arm = "6"
		}
		if s.arch != "" && slices.Contains([]string{"linux", "darwin", "freebsd", "netbsd", "openbsd"}, s.os) {
			return s, nil
		}
	}
	return system{}, fmt.Errorf("its system, %q, is not one that weft can ship to", strings.Join(uname, " "))
}

func (s system) String() string { return s.os + "/" + s.arch }

// label tells the system's executables from those of others.
func (s system) label() string { return s.os + "-" + s.arch + s.arm }

// buildEnv returns the variables that select the system. Unless the user has set
// CGO_ENABLED, to cgo, the result does not depend on the host's C library.
func (s system) buildEnv(cgo string) []string {
	if s == (system{}) {
		return nil
	}
	env := []string{"GOOS=" + s.os, "GOARCH=" + s.arch, "CGO_ENABLED=" + cmp.Or(cgo, "0")}
	if s.arm != "" {
		env = append(env, "GOARM="+s.arm)
	}
	return env
}
