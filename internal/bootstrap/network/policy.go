// Package network decides where a rank listens and which addresses it offers,
// and finds the one of a peer's that works.
package network

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strconv"
	"strings"
)

// The variables that make a Policy.
const (
	EnvIface = "WEFT_IFACE"
	EnvPorts = "WEFT_PORTS"
	EnvTLS   = "WEFT_TLS"
)

// Policy covers every listener and connection of a job. Its zero value allows any
// interface and port, with no encryption.
type Policy struct {
	Interfaces          []string // names, patterns of names, addresses or prefixes, best first
	FirstPort, LastPort int      // zero for any
	TLS                 bool
}

// FromEnv reads a policy. Its error names every bad variable.
func FromEnv(lookup func(string) (string, bool)) (p Policy, err error) {
	get := func(name string) string {
		value, _ := lookup(name)
		return strings.TrimSpace(value)
	}
	err = errors.Join(p.setInterfaces(get(EnvIface)), p.setPorts(get(EnvPorts)), p.setTLS(get(EnvTLS)))
	return p, err
}

// Split cuts a list at its commas, and drops the spaces around each item.
func Split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (p *Policy) setInterfaces(value string) error {
	p.Interfaces = Split(value)
	for _, choice := range p.Interfaces {
		_, badPrefix := netip.ParsePrefix(choice)
		if _, badPattern := path.Match(choice, ""); badPattern != nil || badPrefix != nil && strings.Contains(choice, "/") {
			return fmt.Errorf("%s has %q, and must list interfaces (eth0, ib*), addresses or prefixes (10.1.0.0/16)", EnvIface, choice)
		}
	}
	return nil
}

func (p *Policy) setPorts(value string) error {
	if value == "" {
		return nil
	}
	first, last, isRange := strings.Cut(value, "-")
	if !isRange {
		last = first
	}
	from, errFrom := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	to, errTo := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	if errFrom != nil || errTo != nil || from == 0 || to < from {
		return fmt.Errorf("%s is %q, and must be a range of ports such as 17000-17099", EnvPorts, value)
	}
	p.FirstPort, p.LastPort = int(from), int(to)
	return nil
}

func (p *Policy) setTLS(value string) (err error) {
	p.TLS, err = ParseSwitch(EnvTLS, value)
	return err
}

// ParseSwitch reads a variable that turns something on or off.
func ParseSwitch(name, value string) (on bool, err error) {
	switch strings.ToLower(value) {
	case "1", "true", "yes", "on":
		return true, nil
	case "", "0", "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is %q, and must be 1 or 0", name, value)
}
