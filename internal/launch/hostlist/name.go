package hostlist

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// maxNameBytes is the longest name that DNS allows.
const maxNameBytes = 253

// checkName refuses what is neither a host name nor an IPv4 address.
func checkName(name string) error {
	if err := checkWord("host name", name, ""); err != nil {
		return err
	}
	// A resolver reads "4" as 0.0.0.4 and "10.0.0.010" as 10.0.0.8, and the
	// writer meant neither.
	if strings.Trim(name, "0123456789.") == "" {
		if _, err := netip.ParseAddr(name); err != nil {
			return fmt.Errorf("%s is neither a host name nor an IPv4 address (a count is written host:N)", quote(name))
		}
	}
	return nil
}

// parseIPv6 returns the usual spelling of an address, bare or in brackets, so
// that two spellings count as one host.
func parseIPv6(text string) (string, error) {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(bare)
	if err != nil {
		return "", fmt.Errorf("%s is not host:N, an IPv6 address or [address]:N", quote(text))
	}
	if zone := address.Zone(); zone != "" {
		if err := checkWord("IPv6 zone", zone, ""); err != nil {
			return "", err
		}
	}
	return address.String(), nil
}

// checkWord admits only what is plain text to both ssh and a shell: ASCII
// letters, digits, dots, hyphens, underscores and the characters in extra.
func checkWord(what, word, extra string) error {
	switch {
	case word == "":
		return fmt.Errorf("a %s is empty", what)
	case word[0] == '-':
		return fmt.Errorf("the %s %s starts with a hyphen, like an option", what, quote(word))
	}
	for _, c := range word {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_'
		if !plain && !strings.ContainsRune(extra, c) {
			return fmt.Errorf("the %s %s may not hold %+q", what, quote(word), c)
		}
	}
	if len(word) > maxNameBytes {
		return fmt.Errorf("the %s %s is longer than %d bytes", what, quote(word), maxNameBytes)
	}
	return nil
}

// quote makes input short and safe enough to print on a terminal.
func quote(text string) string {
	const shownBytes = 60
	if len(text) > shownBytes {
		return strconv.Quote(text[:shownBytes]) + "..."
	}
	return strconv.Quote(text)
}
