package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weft/weft/internal/bootstrap/settings"
)

var errTooMany = fmt.Errorf("more than %d hosts are named, and a job has at most that many ranks", settings.MaxRanks)

// expand returns the checked names that a pattern such as rack[1-2]n[01,07]
// stands for, the last group varying fastest. It never builds more than room.
func expand(pattern string, room int) ([]string, error) {
	if room < 1 {
		return nil, errTooMany
	}
	if strings.Contains(pattern, ":") {
		address, err := parseIPv6(pattern)
		return []string{address}, err
	}
	var (
		groups [][]string
		count  = 1
		first  string
	)
	for rest := pattern; rest != ""; {
		var group []string
		var err error
		if group, rest, err = cutGroup(rest, room/count); err != nil {
			return nil, fmt.Errorf("%s: %w", quote(pattern), err)
		}
		groups, count, first = append(groups, group), count*len(group), first+group[0]
		if len(first) > maxNameBytes {
			// No such name passes the check below, so the rest need not be read.
			break
		}
	}
	names := make([]string, count)
	for i := range names {
		var name strings.Builder
		stride := count
		for _, group := range groups {
			stride /= len(group)
			name.WriteString(group[i/stride%len(group)])
		}
		names[i] = name.String()
		if err := checkName(names[i]); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// cutGroup takes plain text or one pair of brackets from the front of a pattern,
// and returns the texts that it stands for.
func cutGroup(pattern string, room int) (group []string, rest string, err error) {
	switch open := strings.IndexByte(pattern, '['); {
	case open < 0:
		return []string{pattern}, "", nil
	case open > 0:
		return []string{pattern[:open]}, pattern[open:], nil
	}
	ranges, rest, ok := strings.Cut(pattern[1:], "]")
	if !ok {
		return nil, "", errors.New("a [ has no ]")
	}
	for text := range strings.SplitSeq(ranges, ",") {
		lowText, highText, ok := strings.Cut(text, "-")
		if !ok {
			highText = lowText
		}
		low, lowErr := strconv.ParseUint(lowText, 10, 63)
		high, highErr := strconv.ParseUint(highText, 10, 63)
		switch {
		case lowErr != nil || highErr != nil || len(lowText) > maxNameBytes:
			return nil, "", fmt.Errorf("%s is not a number or a range such as 01-04", quote(text))
		case high < low:
			return nil, "", fmt.Errorf("the range %s runs backwards", quote(text))
		case high-low >= uint64(room-len(group)):
			return nil, "", errTooMany
		}
		for n := low; n <= high; n++ {
			group = append(group, fmt.Sprintf("%0*d", len(lowText), n))
		}
	}
	return group, rest, nil
}
