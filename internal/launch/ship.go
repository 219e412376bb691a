package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// systemGreeting starts the line on which installScript names its system.
const systemGreeting = "weft-system"

// installScript receives an agent on its standard input, runs it on the same
// input and removes it. The launcher sends nothing more until the agent has
// greeted it, so head cannot read too far. The script is one line with no
// single quote, backslash or exclamation mark, to pass through any login shell.
const installScript = `echo; echo ` + systemGreeting + ` $(uname -sm); ` +
	`read -r size name && IFS= read -r parent || exit; ` +
	`dir=${parent:-${GOTMPDIR:-${TMPDIR:-/tmp}}}/$name; mkdir -m 700 "$dir" || exit; ` +
	`tidy() { rm -rf "$dir"; }; trap tidy EXIT; trap "exit 1" HUP INT TERM PIPE; ` +
	`head -c "$size" >"$dir/weft" && [ $(wc -c <"$dir/weft") -eq "$size" ] && ` +
	`chmod 700 "$dir/weft" && "$dir/weft" ` + agentFlag + `; exit $?`

func (h *host) learnSystem() error {
	uname, err := h.awaitLine(systemGreeting)
	if err != nil {
		return err
	}
	if h.system, err = parseSystem(uname); err != nil {
		return fmt.Errorf("cannot start on host %s: %w", h.login.Name, err)
	}
	return nil
}

// install gives installScript the agent, to keep under parent or, if that is
// empty, in the host's temporary folder.
func (h *host) install(agent []byte, parent string) error {
	err := h.link.writeRaw(fmt.Appendf(nil, "%d weft-agent-%s\n%s\n", len(agent), rand.Text(), parent))
	for piece := range slices.Chunk(agent, pieceBytes) {
		if err == nil {
			err = h.link.writeRaw(piece)
		}
	}
	if err != nil {
		return h.unreachable(err)
	}
	return nil
}

// A shipper finds or builds the executables that are sent to the hosts.
type shipper struct {
	job     *job
	program program // as found on this host
}

// sendsProgram is false for a program that each host has to have. A command
// from this host's PATH, such as sh, is one of those even when shipping.
func (c shipper) sendsProgram() bool {
	if c.program.source {
		return true
	}
	here, err := filepath.Abs(c.program.name)
	return c.job.Remote.Ship && err == nil && c.program.path == here
}

// programName returns what the hosts seek, or else call the file that is sent.
func (c shipper) programName() string {
	if !c.sendsProgram() {
		return c.program.name
	}
	return strings.TrimSuffix(filepath.Base(c.program.path), ".go")
}

// load calls find once for each system among the hosts, and reads the files.
func load(ctx context.Context, hosts []*host, find func(context.Context, system) (string, error)) (map[system][]byte, error) {
	files := map[system][]byte{}
	for _, h := range hosts {
		if files[h.system] != nil {
			continue
		}
		path, err := find(ctx, h.system)
		if err == nil {
			files[h.system], err = os.ReadFile(path)
		}
		if err != nil {
			return nil, fmt.Errorf("%w (for host %s, which runs %v)", err, h.login.Name, h.system)
		}
	}
	return files, nil
}

func (c shipper) executable(ctx context.Context, target system) (string, error) {
	if !c.program.source {
		return c.program.path, nil
	}
	return c.job.build(ctx, c.program, target)
}

// agent prefers the source that this executable was built from, which speaks
// its protocol, to the version of weft that the program's module requires.
func (c shipper) agent(ctx context.Context, target system) (path string, err error) {
	const folder = "agent"
	name, env := "weft-agent."+target.label(), target.buildEnv("0")
	_, thisFile, _, _ := runtime.Caller(0)
	source := filepath.Join(filepath.Dir(thisFile), folder)
	_, noSource := os.Stat(source)
	_, noGo := exec.LookPath("go")

	switch {
	case filepath.IsAbs(source) && noSource == nil && noGo == nil:
		// The user's flags and workspace are meant for another module.
		path, err = c.job.compile(ctx, source, ".", name, append(env, "GOFLAGS=-ldflags=-s", "GOWORK=off"))
	case c.program.source:
		path, err = c.job.compile(ctx, sourceFolder(c.program.path), reflect.TypeFor[shipper]().PkgPath()+"/"+folder, name, env)
	case target.os == runtime.GOOS && target.arch == runtime.GOARCH:
		path, err = ownExecutable()
	default:
		err = errors.New("it needs the go command and weft's source; give the program as a Go package that imports weft")
	}
	if err != nil {
		return "", fmt.Errorf("cannot build the agent: %w", err)
	}
	return path, nil
}
