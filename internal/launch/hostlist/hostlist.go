// Package hostlist reads lists of hosts, in the spellings of Open MPI, MPICH
// and Slurm, and places ranks on them. docs/reference/hostfiles.md gives the format.
//
// A name or user that it returns never starts with a hyphen and holds no space,
// control character or shell character, so it is safe as an argument of ssh.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// Host is one occurrence of a host. Occurrences of the same host differ only in Slots.
type Host struct {
	// Name is a host name or an IP address, without brackets.
	Name string
	// User is the account to log in to, or empty to leave the choice to ssh.
	User string
	// Port is that of its ssh server, or zero to leave the choice to ssh. One name with two
	// ports is two hosts.
	Port int
	// Slots is how many consecutive ranks this occurrence takes.
	Slots int
	// MaxSlots limits the host's ranks over all its occurrences. Zero sets no limit.
	MaxSlots int
}

// An address tells one host from another.
type address struct {
	name string
	port int
}

// ParseList reads what --hosts takes: each text is like a host file, though mostly of one line.
func ParseList(texts ...string) ([]Host, error) {
	var r listBuilder
	for _, text := range texts {
		if _, err := r.addText(text); err != nil {
			return nil, fmt.Errorf("host list: %w", err)
		}
	}
	hosts, err := r.hosts()
	if err != nil {
		return nil, fmt.Errorf("host list: %w", err)
	}
	return hosts, nil
}

// A listBuilder gathers occurrences in order, and checks that those of one host agree.
type listBuilder struct {
	occurrences []occurrence
	records     map[address]*record // by names in lower case
	excluded    map[string]bool     // likewise
	// expanded also counts exclusions, so that no input costs unbounded work.
	expanded int
}

type occurrence struct {
	host  *record
	slots int
}

// A record is what all the occurrences of a host have said so far.
type record struct {
	address
	user     string
	slots    int64
	maxSlots int
}

func (r *listBuilder) addLine(line string) error {
	entries, err := parseLine(line)
	if err != nil {
		return err
	}
	for _, e := range entries {
		names, err := expand(e.pattern, settings.MaxRanks-r.expanded)
		if err != nil {
			return err
		}
		r.expanded += len(names)
		for _, name := range names {
			if err := r.add(name, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *listBuilder) add(name string, e entry) error {
	if r.records == nil {
		r.records, r.excluded = map[address]*record{}, map[string]bool{}
	}
	if e.excluded {
		r.excluded[strings.ToLower(name)] = true
		return nil
	}
	h := r.record(address{name, e.port})
	if e.user != "" && h.user != "" && e.user != h.user {
		return fmt.Errorf("%s has the user %s here and %s before", name, e.user, h.user)
	}
	if e.maxSlots != 0 && h.maxSlots != 0 && e.maxSlots != h.maxSlots {
		return fmt.Errorf("%s has max_slots=%d here and %d before", name, e.maxSlots, h.maxSlots)
	}
	h.user, h.maxSlots = cmp.Or(h.user, e.user), cmp.Or(h.maxSlots, e.maxSlots)
	h.slots += int64(e.slots)
	if h.maxSlots != 0 && h.slots > int64(h.maxSlots) {
		return fmt.Errorf("%s has %d slots, more than its max_slots=%d", name, h.slots, h.maxSlots)
	}
	r.occurrences = append(r.occurrences, occurrence{h, e.slots})
	return nil
}

// record finds or makes a host's record, which keeps the first spelling.
func (r *listBuilder) record(a address) *record {
	key := address{strings.ToLower(a.name), a.port}
	if r.records[key] == nil {
		r.records[key] = &record{address: a}
	}
	return r.records[key]
}

// hosts returns the occurrences that can take a rank.
func (r *listBuilder) hosts() ([]Host, error) {
	var hosts []Host
	for _, m := range r.occurrences {
		if m.slots > 0 && !r.excluded[strings.ToLower(m.host.name)] {
			hosts = append(hosts, Host{Name: m.host.name, User: m.host.user, Port: m.host.port, Slots: m.slots, MaxSlots: m.host.maxSlots})
		}
	}
	switch {
	case len(r.occurrences) == 0:
		return nil, errors.New("no host is named")
	case len(hosts) == 0:
		return nil, errors.New("every host is excluded or has no slots")
	}
	return hosts, nil
}
