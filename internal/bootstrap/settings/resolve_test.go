package settings

import (
	"bytes"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type vars = map[string]string

// inJob returns the settings of rank 1 of 4, with some variables changed.
func inJob(changes vars) *Given {
	env := vars{EnvRank: "1", EnvSize: "4", EnvRoot: "127.0.0.1:7000", EnvSecret: "from env"}
	maps.Copy(env, changes)
	return Defaults(func(name string) (string, bool) { value, ok := env[name]; return value, ok })
}

func resolve(t *testing.T, g *Given) *Settings {
	t.Helper()
	s, err := g.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantRejected(t *testing.T, g *Given, texts ...string) {
	t.Helper()
	_, err := g.Resolve()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNoSettingsMeanAJobOfOne(t *testing.T) {
	for _, g := range []*Given{Defaults(nil), inJob(vars{EnvRank: "0", EnvSize: "1", EnvRoot: "", EnvSecret: ""})} {
		s := resolve(t, g)
		if s.Rank != 0 || s.Size != 1 || s.Transport != Auto || s.JoinTimeout != 5*time.Minute || s.PeerTimeout != 30*time.Second {
			t.Errorf("got %+v", s)
		}
	}
}

func TestVariablesAreReadDespiteSpacesAndCase(t *testing.T) {
	s := resolve(t, inJob(vars{
		EnvRank: " 3\n", EnvRoot: "[::1]:80", EnvServed: "1", EnvTransport: "TCP", EnvHost: "a", EnvShmDir: "dir",
		EnvJoinTimeout: "2s", EnvPeerTimeout: "0",
	}))
	if s.Rank != 3 || s.Size != 4 || s.Root != "[::1]:80" || !s.Served || s.Transport != TCP || s.Host != "a" ||
		s.ShmDir != "dir" || s.JoinTimeout != 2*time.Second || s.PeerTimeout != 0 {
		t.Fatalf("got %+v", s)
	}
}

func TestOptionsOverrideTheEnvironment(t *testing.T) {
	g := inJob(vars{EnvTransport: "nonsense", EnvHost: "a"})
	g.Vars = vars{EnvTransport: Shm, EnvHost: ""}
	if s := resolve(t, g); s.Transport != Shm || s.Host != "" {
		t.Fatalf("got %+v", s)
	}
}

func TestBadVariableIsNamedWithItsValue(t *testing.T) {
	for name, values := range map[string][]string{
		EnvRank: {"-1", "4", "one"}, EnvSize: {"0", "65537", "2.5"}, EnvRoot: {"host", "host:0", "host:65536", "host:http"},
		EnvTransport: {"udp"}, EnvJoinTimeout: {"30", "-1s"}, EnvPeerTimeout: {"soon", "1ms"}, EnvLog: {"loud"},
	} {
		for _, value := range values {
			wantRejected(t, inJob(vars{name: value}), name+` is "`+value+`"`)
		}
	}
}

func TestSpinIsOneOfThreeChoices(t *testing.T) {
	for value, want := range map[string]string{"": Auto, "auto": Auto, "never": Never, " Always\n": Always} {
		if got := resolve(t, inJob(vars{EnvSpin: value})).Spin; got != want {
			t.Errorf("%q gave %q, want %q", value, got, want)
		}
	}
	wantRejected(t, inJob(vars{EnvSpin: "1ms"}), `WEFT_SPIN is "1ms"`, Auto, Never, Always)
}

func TestMissingVariableIsNamed(t *testing.T) {
	for _, name := range []string{EnvRank, EnvSize, EnvRoot, EnvSecret} {
		wantRejected(t, inJob(vars{name: ""}), name+" is not set")
	}
}

func TestOneErrorNamesEveryBadSetting(t *testing.T) {
	g := inJob(vars{EnvRank: "9", EnvTransport: "udp", EnvLog: "loud"})
	g.Blocks = 0
	wantRejected(t, g, EnvRank, EnvTransport, EnvLog, "WithReceiveBlocks")
}

func TestSecretComesFromTheMostSpecificSource(t *testing.T) {
	file := secretFile(t, "\ufefffrom file\r\n")
	for _, c := range []struct {
		env, options vars
		want         string
	}{
		{vars{EnvSecret: "", EnvSecretFile: file}, nil, "from file"},
		{vars{EnvSecretFile: file}, nil, "from env"},
		{nil, vars{EnvSecretFile: file}, "from file"},
		{nil, vars{EnvSecretFile: file, EnvSecret: "from option"}, "from option"},
	} {
		g := inJob(c.env)
		g.Vars = c.options
		if string(resolve(t, g).Secret) != c.want {
			t.Errorf("%+v gave %q", c, resolve(t, g).Secret)
		}
	}
}

func TestUnusableSecretFileIsNamed(t *testing.T) {
	for _, path := range []string{secretFile(t, " \n"), secretFile(t, strings.Repeat("x", maxSecretFileBytes+1)), filepath.Join(t.TempDir(), "missing")} {
		wantRejected(t, inJob(vars{EnvSecret: "", EnvSecretFile: path}), EnvSecretFile, path)
	}
}

func TestBlockCountFollowsTheJobsSize(t *testing.T) {
	for size, want := range map[string]int{"2": 16, "4": 32, "1000": 128} {
		if got := resolve(t, inJob(vars{EnvSize: size})).Blocks; got != want {
			t.Errorf("%s ranks have %d blocks, want %d", size, got, want)
		}
	}
}

func TestEagerLimitFitsAQuarterOfABlock(t *testing.T) {
	for _, c := range []struct{ eager, block, want int }{
		{64 << 10, 4096, 1024}, {1 << 20, 256 << 10, 64 << 10}, {1 << 20, 4 << 20, 1 << 20}, {0, 4096, 0},
	} {
		g := inJob(nil)
		g.EagerBytes, g.BlockBytes = c.eager, c.block
		if got := resolve(t, g).EagerBytes; got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}

func TestBadLimitNamesItsOption(t *testing.T) {
	for limits, want := range map[Limits]string{
		{Blocks: 0, BlockBytes: 4096}:                   "WithReceiveBlocks: the count",
		{Blocks: maxBlocks + 1, BlockBytes: 4096}:       "WithReceiveBlocks: the count",
		{Blocks: 1, BlockBytes: minBlockBytes - 1}:      "WithReceiveBlocks: the size",
		{Blocks: 4, BlockBytes: 1 << 30}:                "WithReceiveBlocks: the size",
		{Blocks: 1, BlockBytes: 4096, EagerBytes: -1}:   "WithEagerLimit",
		{Blocks: 1, BlockBytes: 4096, EagerBytes: 1025}: "WithEagerLimit",
	} {
		g := inJob(nil)
		g.Limits = limits
		wantRejected(t, g, want)
	}
}

func TestLoggerHasTheLevelAndNamesTheRank(t *testing.T) {
	for level, want := range map[string]bool{"": false, "info": true} {
		if got := resolve(t, inJob(vars{EnvLog: level})).Logger.Enabled(t.Context(), slog.LevelInfo); got != want {
			t.Errorf("at level %q, info is enabled: %v", level, got)
		}
	}
	var out bytes.Buffer
	g := inJob(nil)
	g.Logger = slog.New(slog.NewTextHandler(&out, nil))
	resolve(t, g).Logger.Info("hello")
	if !strings.Contains(out.String(), "rank=1") {
		t.Fatalf("the log holds %q", &out)
	}
}
