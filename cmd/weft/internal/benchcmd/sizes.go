package benchcmd

import (
	"fmt"
	"strconv"
	"strings"
)

// maxSize keeps a size within the int of a 32-bit Go program and of MPI.
const maxSize = 1 << 30

// sizeSuffixes holds the letters for 1024 bytes, 1024 times that, and so on.
const sizeSuffixes = "KMG"

// sizesFlag is a list of sizes in bytes, written as in "0,8,1K:1M".
type sizesFlag []int

func (s *sizesFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, ":")
		size, err := parseSize(first)
		if err != nil {
			return err
		}
		*s = append(*s, size)
		if !isRange {
			continue
		}
		limit, err := parseSize(last)
		if err != nil {
			return err
		}
		if limit < size {
			return fmt.Errorf("the range %s runs backward", item)
		}
		for size < limit {
			size = min(max(2*size, 1), limit)
			*s = append(*s, size)
		}
	}
	return nil
}

func (s *sizesFlag) String() string {
	var items []string
	for _, size := range *s {
		items = append(items, formatSize(size))
	}
	return strings.Join(items, ",")
}

func (*sizesFlag) Type() string { return "sizes" }

func parseSize(text string) (int, error) {
	digits, shift := text, 0
	for i, suffix := range sizeSuffixes {
		if rest, ok := strings.CutSuffix(strings.ToUpper(text), string(suffix)); ok {
			digits, shift = rest, 10*(i+1)
		}
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || n > maxSize>>shift {
		return 0, fmt.Errorf("%q is not a size from 0 to %s, such as 8, 4K or 1M", text, formatSize(maxSize))
	}
	return n << shift, nil
}

// formatSize returns the shortest text from which parseSize gives size.
func formatSize(size int) string {
	suffix := ""
	for _, next := range sizeSuffixes {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, suffix = size/1024, string(next)
	}
	return strconv.Itoa(size) + suffix
}
