package hostlist

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes leaves 128 bytes a line for the largest job, and stops a file
// that never ends.
const maxFileBytes = 8 << 20

// ParseFile reads a host file and returns its occurrences of hosts in order. An
// error about a line starts with the path and the line's number.
func ParseFile(path string) ([]Host, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("host file: %w", err)
	}
	defer file.Close()
	return read(path, file)
}

func read(path string, file io.Reader) ([]Host, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("host file: %w", err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: a host file may hold at most %d MiB", path, maxFileBytes>>20)
	}

	var (
		r        listBuilder
		comments commentStripper
		number   int
	)
	// Files that were joined with cat have byte-order marks in the middle.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(data))
	for line := range strings.Lines(text) {
		number++
		if err := r.addLine(comments.strip(line, number)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if comments.openedAt != 0 {
		return nil, fmt.Errorf("%s:%d: the comment that starts with /* has no */", path, comments.openedAt)
	}
	hosts, err := r.hosts()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

// A commentStripper removes #, // and /* */ comments from successive lines.
type commentStripper struct {
	// openedAt is the line of a /* that is still open, or zero.
	openedAt int
}

func (c *commentStripper) strip(line string, number int) string {
	var kept []byte
	for i := 0; i < len(line); i++ {
		switch rest := line[i:]; {
		case c.openedAt != 0:
			if strings.HasPrefix(rest, "*/") {
				c.openedAt = 0
				i++
			}
		case rest[0] == '#', strings.HasPrefix(rest, "//"):
			return string(kept)
		case strings.HasPrefix(rest, "/*"):
			c.openedAt = number
			kept = append(kept, ' ')
			i++
		default:
			kept = append(kept, rest[0])
		}
	}
	return string(kept)
}
