package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/weft/weft/internal/bootstrap/settings"
)

// unset marks a count that was not given, since zero slots can be asked for.
const unset = -1

// An entry is one item of a line, before its ranges are expanded.
type entry struct {
	pattern, user         string
	port, slots, maxSlots int
	excluded              bool
}

// parseLine reads items separated by commas, and then options that apply to
// each of them. A blank line has no entries.
func parseLine(line string) ([]entry, error) {
	words := splitWords(line)
	if len(words) == 0 {
		return nil, nil
	}
	if strings.Contains(words[0], "=") {
		return nil, fmt.Errorf("%s is not a host: write the host, a space and then its options", quote(words[0]))
	}
	if len(words) > 1 && strings.EqualFold(words[0], "rank") && unicode.IsDigit(rune(words[1][0])) {
		return nil, errors.New("this is a rank file, which weft does not read: list each rank's host on a line of its own, and use --bind-to core")
	}
	options := entry{slots: unset}
	for _, option := range words[1:] {
		if err := options.setOption(option); err != nil {
			return nil, err
		}
	}
	var entries []entry
	for list := words[0]; list != ""; {
		if len(entries) == settings.MaxRanks {
			return nil, errTooMany
		}
		var item string
		item, list = cutItem(list)
		e := options
		if err := e.setItem(item); err != nil {
			return nil, err
		}
		if e.slots == unset {
			// Open MPI too takes max_slots for the count when there is no other.
			e.slots = cmp.Or(e.maxSlots, 1)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

var separatorTrimmers = []*strings.Replacer{
	strings.NewReplacer(" =", "=", " ,", ","),
	strings.NewReplacer("= ", "=", ", ", ","),
}

// splitWords splits at white space, except beside an equals sign or a comma.
func splitWords(line string) []string {
	line = strings.Join(strings.Fields(line), " ")
	for _, r := range separatorTrimmers {
		line = r.Replace(line)
	}
	return strings.Fields(line)
}

// cutItem cuts at the first comma that is outside brackets.
func cutItem(list string) (item, rest string) {
	inside := false
	for i, c := range list {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			return list[:i], list[i+1:]
		}
	}
	return list, ""
}

// setItem reads [^][user@]pattern[:N], where Slurm writes *N for :N.
func (e *entry) setItem(item string) error {
	item, e.excluded = strings.CutPrefix(item, "^")
	if at := strings.LastIndexByte(item, '@'); at >= 0 {
		if err := e.setUser(item[:at]); err != nil {
			return err
		}
		item = item[at+1:]
	}
	e.pattern = item
	mark := strings.LastIndexByte(item, '*')
	if colon := strings.LastIndexByte(item, ':'); mark < 0 && colon >= 0 {
		// The last group of a bare IPv6 address is not a count.
		if strings.Count(item, ":") == 1 || strings.HasSuffix(item[:colon], "]") {
			mark = colon
		}
	}
	if mark < 0 {
		return nil
	}
	e.pattern = item[:mark]
	if err := e.setSlots(item[mark+1:]); err != nil {
		return fmt.Errorf("%s: %w", quote(item), err)
	}
	return nil
}

func (e *entry) setOption(option string) (err error) {
	key, value, ok := strings.Cut(option, "=")
	if !ok {
		return fmt.Errorf("unexpected %s after the host: write a count as host:N or slots=N, and put a comma or a new line between hosts", quote(option))
	}
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "slot", "cpu", "count":
		return e.setSlots(value)
	case "max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		if e.maxSlots != 0 {
			return errors.New("max_slots is given twice")
		}
		e.maxSlots, err = parseCount("max_slots", value, 1)
		return err
	case "user", "username", "user_name":
		return e.setUser(value)
	case "binding", "ifhn":
		// These are MPICH's, and change neither who logs in nor where a rank runs.
		// A binding may hold an equals sign, but not that of the next option.
		if inner, _, nested := strings.Cut(value, "="); nested && !errors.Is(new(entry).setOption(inner+"="), errUnknownOption) {
			return fmt.Errorf("%s has no value of its own", quote(key))
		}
		return nil
	case "port":
		return e.setPort(value)
	}
	return fmt.Errorf("%w %s: want slots, max_slots, user or port", errUnknownOption, quote(key))
}

var errUnknownOption = errors.New("unknown option")

func (e *entry) setPort(text string) error {
	if e.port != 0 {
		return errors.New("the port is given twice")
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("the port is %s: want a whole number from 1 to 65535", quote(text))
	}
	e.port = int(port)
	return nil
}

func (e *entry) setSlots(text string) (err error) {
	if e.slots != unset {
		return errors.New("the number of slots is given twice")
	}
	e.slots, err = parseCount("the number of slots", text, 0)
	return err
}

func (e *entry) setUser(user string) error {
	if e.user != "" {
		return errors.New("the user is given twice")
	}
	e.user = user
	// Accounts from a directory service are spelled name@domain.
	return checkWord("user", user, "@")
}

func parseCount(what, text string, least uint64) (int, error) {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil || n < least || n > settings.MaxRanks {
		return 0, fmt.Errorf("%s is %s: want a whole number from %d to %d", what, quote(text), least, settings.MaxRanks)
	}
	return int(n), nil
}
