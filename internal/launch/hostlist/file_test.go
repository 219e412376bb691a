package hostlist

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/weft/weft/internal/bootstrap/settings"
)

var goodFiles = map[string]string{
	"a slots=2\nb slots=1 max_slots=4\n":             "a*2 b/4",
	"a cpu=2\nb count=3 max-slots=3\n":               "a*2 b*3/3",
	"a max_slots=3\n":                                "a*3/3",
	"a slots=1\nb\na slots=2 max_slots=5":            "a/5 b a*2/5",
	"a:2 user=ann binding=user:0,1\nb ifhn=b-ib":     "ann@a*2 b",
	"a:2 binding=map=0,3\n":                          "a*2",
	"a port=2201 slots=2\na port=2202\nb port=1\n^b": "a:2201*2 a:2202",
	"n[1-2],m slots=2\n":                             "n1*2 n2*2 m*2",
	"a\na\nb\nA\n":                                   "a a b a",
	"\t a\tSLOTS = 2\u00a0Max_Slots= 3 \n\n":         "a*2/3",
	"head slots=0\nb\n":                              "b",
	"^b\na\nb\n":                                     "a",
	"fd00:: slots=2\n[fd00::2]:3\n":                  "fd00::*2 fd00::2*3",
	"# caf\xe9 /*\na#x\nb // y\n/* c\nd # */ e\n":    "a b e",
	"a/**/slots=2 /* x */ user=ann\n":                "ann@a*2",
}

func read(path string, file io.Reader) ([]Host, error) {
	var r listBuilder
	if err := r.addFile(path, file); err != nil {
		return nil, err
	}
	hosts, err := r.hosts()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

func TestAListReadsLikeTheFileThatItCameFrom(t *testing.T) {
	for text, want := range goodFiles {
		if hosts, err := ParseList(text); err != nil || show(hosts) != want {
			t.Errorf("%q: got %q, %v; want %q", text, show(hosts), err, want)
		}
	}
}

func TestFilesAreReadInEachSpelling(t *testing.T) {
	for text, want := range goodFiles {
		if hosts, err := read("hosts", strings.NewReader(text)); err != nil || show(hosts) != want {
			t.Errorf("%q: got %q, %v; want %q", text, show(hosts), err, want)
		}
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const text = "a slots=2\n# Zürich\nb.example\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide := func(order binary.AppendByteOrder) string {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
			data = order.AppendUint16(data, unit)
		}
		return string(data)
	}
	for form, data := range map[string]string{
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"no last newline":  strings.TrimSpace(text),
		"byte-order mark":  "\ufeff" + text,
		"two files joined": "\ufeffa slots=2\n\ufeffb.example\n",
		"UTF-16LE":         wide(binary.LittleEndian),
		"UTF-16BE":         wide(binary.BigEndian),
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if hosts, err := ParseFile(path); err != nil || show(hosts) != "a*2 b.example" {
			t.Errorf("%s: got %q, %v", form, show(hosts), err)
		}
	}
}

var badFiles = map[string]string{
	"# nothing\n":                     "hosts: no host is named",
	"a\r\n\r\nb slots=two\r\n":        `hosts:3: the number of slots is "two"`,
	"/* x\ny */\n-v\n":                `hosts:3: the host name "-v"`,
	"a\n/* x\nb\n":                    "hosts:2: the comment that starts with /* has no */",
	"a 4\n":                           `hosts:1: unexpected "4"`,
	"a\nslots=4\n":                    `hosts:2: "slots=4" is not a host`,
	"a slots=\n":                      `hosts:1: the number of slots is ""`,
	"a slot_count=2\n":                `hosts:1: unknown option "slot_count"`,
	"a port=ssh\n":                    `hosts:1: the port is "ssh"`,
	"a port=22 port=23\n":             "hosts:1: the port is given twice",
	"# by rank\nrank 0=a slot=0-3\n":  "hosts:2: this is a rank file",
	"a binding= slots=2\n":            `hosts:1: "binding" has no value`,
	"a:2 slots=2\n":                   `hosts:1: "a:2": the number of slots is given twice`,
	"ann@a user=bob\n":                "hosts:1: the user is given twice",
	"a user=-l\n":                     `hosts:1: the user "-l" starts with a hyphen`,
	"a max_slots=0\n":                 `hosts:1: max_slots is "0"`,
	"a max_slots=1 max_slots=2\n":     "hosts:1: max_slots is given twice",
	"a slots=2 max_slots=2\na\n":      "hosts:2: a has 3 slots, more than its max_slots=2",
	"a max_slots=2\na max_slots=4\n":  "hosts:2: a has max_slots=4 here and 2 before",
	"a\x00\n\x00":                     `hosts:1: the host name "a\x00"`,
	"n[1-60000]\nm[1-60000]\nlast:\n": `hosts:2: "m[1-60000]": more than 65536 hosts`,
}

func TestABadLineIsNamedByFileAndNumber(t *testing.T) {
	for text, want := range badFiles {
		if hosts, err := read("hosts", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %d hosts, %v; want %q", text, len(hosts), err, want)
		}
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	if _, err := ParseFile(path); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v", err)
	}
}

// endless repeats one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	for _, b := range []endless{0, '\n', '#'} {
		if _, err := read("hosts", b); err == nil || !strings.Contains(err.Error(), "at most 8 MiB") {
			t.Errorf("endless %q: got %v", rune(b), err)
		}
	}
}

// FuzzWhatIsAcceptedIsSafeAndReadsBack checks any bytes as a file: an error is
// one short printable line, and hosts are safe for ssh and survive rewriting.
func FuzzWhatIsAcceptedIsSafeAndReadsBack(f *testing.F) {
	for _, seeds := range []map[string]string{goodLists, badLists, goodFiles, badFiles} {
		for text := range seeds {
			f.Add(text)
		}
	}
	safe := regexp.MustCompile(`^[\w.:@][\w.:%@-]*$`)
	oneLine := regexp.MustCompile(`^hosts:\PC{1,1000}$`)
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := read("hosts", strings.NewReader(text))
		if err != nil {
			if !oneLine.MatchString(err.Error()) {
				t.Fatalf("the error is %q", err)
			}
			return
		}
		if len(hosts) == 0 || len(hosts) > settings.MaxRanks {
			t.Fatalf("got %d hosts", len(hosts))
		}
		hosts = hosts[:min(len(hosts), 100)]
		for i, h := range hosts {
			if !safe.MatchString(h.Name) || h.User != "" && !safe.MatchString(h.User) || h.Slots < 1 {
				t.Fatalf("accepted %+v", h)
			}
			// A list has no short spelling for these.
			hosts[i].MaxSlots, hosts[i].Port = 0, 0
		}
		again, err := ParseList(strings.ReplaceAll(show(hosts), " ", ","))
		if err != nil || show(again) != show(hosts) {
			t.Fatalf("%q reads back as %q, %v", show(hosts), show(again), err)
		}
	})
}
