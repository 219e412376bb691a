//go:build linux || darwin || freebsd || windows

package shm

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weft/weft/internal/test/testenv"
)

const (
	envChildDir   = "WEFT_TEST_SHM_CHILD_DIR"
	childCapacity = 16 << 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(envChildDir); dir != "" {
		fmt.Fprintln(os.Stderr, child(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// child makes a segment, prints how to open it, and streams into it on request.
// It lives until it is killed or its input ends.
func child(dir string) error {
	s, err := Create(dir, RingBytes(childCapacity))
	if err != nil {
		return err
	}
	w, err := NewWriter(s.Bytes())
	if err != nil {
		return err
	}
	fmt.Printf("%s %x\n", s.Name(), s.Token())
	defer s.Close()
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		if err := writeStream(w); err != nil {
			return err
		}
	}
	return io.EOF
}

type process struct {
	cmd   *exec.Cmd
	input io.Writer
	name  string
	token Token
}

func startChild(t *testing.T, dir string) *process {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	p := &process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), envChildDir+"="+dir), os.Stderr
	p.input, err = p.cmd.StdinPipe()
	check(t, err)
	output, err := p.cmd.StdoutPipe()
	check(t, err)
	check(t, p.cmd.Start())
	t.Cleanup(p.kill)
	var token string
	_, err = fmt.Fscanln(output, &p.name, &token)
	check(t, err)
	_, err = hex.Decode(p.token[:], []byte(token))
	check(t, err)
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have been killed already
	_ = p.cmd.Wait()         // reports the kill
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, dir string, size int) *Segment {
	t.Helper()
	s, err := Create(dir, size)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	got, err := fs.Glob(os.DirFS(dir), "*")
	check(t, err)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}

func TestMappingsShareMemoryAndOutliveTheFile(t *testing.T) {
	dir := testenv.TempDir(t)
	a := create(t, dir, 5000)
	if !bytes.Equal(a.Bytes(), make([]byte, 5000)) {
		t.Fatal("a new segment is not 5000 zeros")
	}
	b, err := Open(dir, a.Name(), a.Token())
	check(t, err)
	check(t, b.Unlink()) // only the creator's counts
	wantFiles(t, dir, a.Name())
	check(t, a.Unlink())
	text := bytes.Repeat([]byte("weft "), 1000)
	copy(a.Bytes(), text)
	check(t, a.Close())
	if !bytes.Equal(b.Bytes(), text) {
		t.Error("the second mapping does not hold what the first wrote")
	}
	check(t, errors.Join(b.Close(), b.Close(), a.Close()))
	wantFiles(t, dir)
}

func TestOpenSaysWhyASegmentIsNotTheOneMeant(t *testing.T) {
	for want, at := range map[string]int{
		"another token":    tokenAt + len(Token{}) - 1,
		"not a segment":    0,
		"size has changed": sizeAt,
		fmt.Sprintf("version %d, and this program reads version %d", layoutVersion+1, layoutVersion): len(segmentMagic),
	} {
		dir := testenv.TempDir(t)
		s := create(t, dir, 64)
		s.mem[at]++
		if _, err := Open(dir, s.Name(), s.Token()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with byte %d changed, Open gave %v; want %q", at, err, want)
		}
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	dir, short := testenv.TempDir(t), newName()
	check(t, os.WriteFile(filepath.Join(dir, short), []byte(segmentMagic), 0o600))
	for name, want := range map[string]string{
		short: "not a segment", "": "not the name", "../" + short: "not the name", "weft-A/../A.seg": "not the name",
	} {
		if _, err := Open(dir, name, Token{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) gave %v, want %q", name, err, want)
		}
	}
	if _, err := Open(dir, newName(), Token{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing segment gave %v", err)
	}
}

func TestHopelessSizeFailsAndLeavesNoFile(t *testing.T) {
	dir := testenv.TempDir(t)
	sizes := map[int]string{-1: "cannot hold", math.MaxInt: "cannot hold"}
	// Without a figure for the free space, Create would find out by filling it.
	if free, err := freeBytes(dir); err == nil && free > 0 && free < math.MaxInt/2 && bits.UintSize == 64 {
		sizes[math.MaxInt-headerBytes] = "are needed in " + dir
	}
	for size, want := range sizes {
		if _, err := Create(dir, size); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Create(%d) gave %v, want %q", size, err, want)
		}
	}
	wantFiles(t, dir)
}

func TestSegmentIsPrivateToItsUser(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	info, err := os.Stat(create(t, testenv.TempDir(t), 1).path)
	check(t, err)
	if info.Mode() != 0o600 {
		t.Fatalf("the mode is %v", info.Mode())
	}
}

func TestSweepRemovesOnlyTheFilesOfDeadProcesses(t *testing.T) {
	dir := testenv.TempDir(t)
	own, live, dead := create(t, dir, 1), startChild(t, dir), startChild(t, dir)
	others := []string{live.name + ".bell", "notes.txt", "weft-notes.seg"}
	for _, name := range append(others, dead.name+".bell") {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	dead.kill()
	check(t, Sweep(dir))
	wantFiles(t, dir, append(others, own.Name(), live.name)...)
	check(t, Sweep(filepath.Join(dir, "missing")))
}

func TestStreamBetweenProcessesArrivesInOrder(t *testing.T) {
	dir := testenv.TempDir(t)
	p := startChild(t, dir)
	s, err := Open(dir, p.name, p.token)
	check(t, err)
	defer s.Close()
	r, err := NewReader(s.Bytes())
	check(t, err)
	_, err = fmt.Fprintln(p.input)
	check(t, err)
	readStream(t, r)
}
