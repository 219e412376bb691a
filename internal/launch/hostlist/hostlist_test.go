package hostlist

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// show writes occurrences as user@name*slots/max, leaving out what is not set.
func show(hosts []Host) string {
	var words []string
	for _, h := range hosts {
		word := h.Name
		if h.User != "" {
			word = h.User + "@" + word
		}
		if h.Port != 0 {
			word += fmt.Sprint(":", h.Port)
		}
		if h.Slots != 1 {
			word += fmt.Sprint("*", h.Slots)
		}
		if h.MaxSlots != 0 {
			word += fmt.Sprint("/", h.MaxSlots)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

var goodLists = map[string]string{
	"a":                             "a",
	"a,b:2,a":                       "a b*2 a",
	" a , b, ":                      "a b",
	"a*3":                           "a*3",
	"a:0,b":                         "b",
	"n1.east.example,n1.west.":      "n1.east.example n1.west.",
	"Node,NODE:2,node":              "Node Node*2 Node",
	"a,ann@a:2,b":                   "ann@a ann@a*2 b",
	"ann@corp.example@a":            "ann@corp.example@a",
	"n[08-10]:2":                    "n08*2 n09*2 n10*2",
	"n[9-10,3],m":                   "n9 n10 n3 m",
	"r[0-1]_b[1,3].x":               "r0_b1.x r0_b3.x r1_b1.x r1_b3.x",
	"n[1-4],^N[2-3]":                "n1 n4",
	"10.0.0.[9-10]:2":               "10.0.0.9*2 10.0.0.10*2",
	"[fd00::1]:4,FD00:0::1,[::1]":   "fd00::1*4 fd00::1 ::1",
	"fd00::1:4":                     "fd00::1:4",
	"ann@[fe80::1%eth0]:2,fd00::*2": "ann@fe80::1%eth0*2 fd00::*2",
}

func TestListsAreReadInEachSpelling(t *testing.T) {
	for text, want := range goodLists {
		if hosts, err := ParseList(text); err != nil || show(hosts) != want {
			t.Errorf("%q: got %q, %v; want %q", text, show(hosts), err, want)
		}
	}
}

var badLists = map[string]string{
	"":                           "no host is named",
	"a,,b":                       "host name is empty",
	":4":                         "host name is empty",
	"@a":                         "user is empty",
	"a,^a":                       "every host is excluded",
	"-v":                         "like an option",
	"-l@a":                       "like an option",
	"ann@-v":                     "like an option",
	"a;b":                        "may not hold ';'",
	"$(a)":                       "may not hold '$'",
	"`a`@b":                      "may not hold '`'",
	"a\x1b":                      `may not hold '\x1b'`,
	"n\u20131":                   `may not hold '\u2013'`,
	"fe80::1%a|b":                "may not hold '|'",
	"a b":                        `unexpected "b"`,
	"a,4":                        "a count is written host:N",
	"10.0.0.010":                 "nor an IPv4 address",
	"a:":                         "want a whole number",
	"a:-1":                       "want a whole number",
	"a:65537":                    "want a whole number",
	"a:2:3":                      "is not host:N",
	"[fd00::1":                   "is not host:N",
	"n[1-2":                      "has no ]",
	"n1]":                        "may not hold ']'",
	"n[]":                        "not a number or a range",
	"n[a-c]":                     "not a number or a range",
	"n[4-1]":                     "runs backwards",
	"ann@a,bob@A":                "the user bob here and ann before",
	"n[0-65536]":                 "more than 65536 hosts",
	"n[1-65536],m":               "more than 65536 hosts",
	"n[0-9223372036854775807]":   "more than 65536 hosts",
	"a[1-9999]b[1-9999]c[1-999]": "more than 65536 hosts",
	"^n[1-40000],^n[1-40000]":    "more than 65536 hosts",
	strings.Repeat("a", 254):     "longer than 253",
	strings.Repeat("a[1]", 200):  "longer than 253",
}

func TestABadListIsRefusedWithItsCause(t *testing.T) {
	for text, want := range badLists {
		if hosts, err := ParseList(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %d hosts, %v; want an error with %q", text, len(hosts), err, want)
		}
	}
}

func TestARangeMayReachTheLargestJob(t *testing.T) {
	hosts, err := ParseList("r[1-256]n[1-256]")
	if err != nil || len(hosts) != settings.MaxRanks || hosts[len(hosts)-1].Name != "r256n256" {
		t.Fatalf("got %d hosts, %v", len(hosts), err)
	}
}
