package platforms

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

const release = "v0.99.1"

// A user works in a module of their own, outside the checkout, whose only program
// is a copy of the probe.
type user struct {
	t    *testing.T
	home string
	env  []string
}

func newUser(t *testing.T) *user {
	onlyWhenLong(t)
	amd64.need(t)
	u := &user{t: t, home: t.TempDir(), env: []string{"GOWORK=", "CGO_ENABLED=0"}}
	source, err := os.ReadFile("probe/main.go")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(u.home, "main.go"), source, 0o600))
	u.run("go", "mod", "init", "example.com/solver")
	return u
}

func (u *user) command(words ...string) *exec.Cmd {
	cmd := command(u.t, words...)
	cmd.Dir, cmd.Env = u.home, append(cmd.Env, u.env...)
	return cmd
}

func (u *user) run(words ...string) string {
	u.t.Helper()
	return succeed(u.t, u.command(words...))
}

// tryOut does with an installed command what a new user would.
func (u *user) tryOut(weft string) {
	u.t.Helper()
	if out := u.run(weft, "--version"); !strings.Contains(out, release+" (") {
		u.t.Errorf("the version is %q, not %s", out, release)
	}
	out := u.run(weft, "bench", "latency", "--sizes", "8", "--time", "10ms")
	if !regexp.MustCompile(`(?m)^latency +shm +8 +2 +µs +\d.*\nlatency +tcp +8 +2 +µs +\d`).MatchString(out) {
		u.t.Errorf("the benchmark printed no figure:\n%s", out)
	}
	wantLines(u.t, u.command(weft, "run", "-n", "2", "."), amd64.reports(2, "shm")...)
}

func TestTheCommandFromAnArchiveRunsAProgramThatDependsOnAClone(t *testing.T) {
	u, dist := newUser(t), t.TempDir()
	u.run("bash", filepath.Join(checkout, ".ci/release"), release, dist)
	var checked []string
	commands := map[string]string{}
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, arch := range []string{"amd64", "arm64"} {
			archive, path := u.unpack(dist, system, arch)
			checked, commands[system+"-"+arch] = append(checked, archive+": OK"), path
		}
	}
	check := u.command("sha256sum", "--check", "SHA256SUMS")
	check.Dir = dist
	wantLines(t, check, checked...)

	for _, g := range []target{windows, arm64} {
		if out := succeed(t, g.command(t, commands[g.String()], "--version")); !strings.Contains(out, release+" (") {
			t.Errorf("on %v the version is %q, not %s", g, out, release)
		}
	}
	u.run("go", "mod", "edit", "-replace", module+"="+checkout)
	u.run("go", "mod", "tidy")
	u.tryOut(commands[amd64.String()])
}

// unpack opens a system's archive, and returns its name and the path of its command,
// which must have been built for that system with no cgo.
func (u *user) unpack(dist, system, arch string) (archive, path string) {
	u.t.Helper()
	name := "weft-" + release + "-" + system + "-" + arch
	if system == "windows" {
		archive, path = name+".zip", filepath.Join(dist, name, "weft.exe")
		u.run(testenv.Program(u.t, "unzip"), "-q", filepath.Join(dist, archive), "-d", dist)
	} else {
		archive, path = name+".tar.gz", filepath.Join(dist, name, "weft")
		u.run("tar", "-C", dist, "-xzf", filepath.Join(dist, archive))
	}
	built := u.run("go", "version", "-m", path)
	for _, setting := range []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"} {
		if !strings.Contains(built, setting) {
			u.t.Errorf("%s was not built with %s:\n%s", archive, setting, built)
		}
	}
	return archive, path
}

func TestTheCommandAndTheModuleInstallFromAnyGitURL(t *testing.T) {
	u, repo, bin := newUser(t), t.TempDir(), t.TempDir()
	testenv.Program(t, "git")
	// The other modules come from this machine's cache, so nothing is downloaded,
	// and the made-up release goes into a cache of its own.
	downloads := filepath.Join(strings.TrimSpace(u.run("go", "env", "GOMODCACHE")), "cache/download")
	u.env = append(u.env,
		"GOPROXY=file://"+downloads, "GOSUMDB=off", "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw", "GOBIN="+bin,
		"GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"), "GIT_CONFIG_NOSYSTEM=1")

	u.run("git", "init", "--bare", repo)
	git := []string{"git", "-C", checkout, "--git-dir", repo, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	u.run(append(git, "add", ".")...)
	u.run(append(git, "commit", "-m", "Release")...)
	u.run(append(git, "tag", release)...)

	u.run("git", "config", "--global", "url.file://"+repo+".insteadOf", "https://"+module)
	u.run("go", "install", module+"/cmd/weft@"+release)
	u.run("go", "get", module+"/osc/rdma@"+release)
	u.tryOut(filepath.Join(bin, "weft"))
}
