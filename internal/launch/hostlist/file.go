package hostlist

import (
	"errors"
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

// ParseFile reads host files and returns their occurrences of hosts in order. An
// error about a line starts with the path and the line's number.
func ParseFile(paths ...string) ([]Host, error) {
	var r listBuilder
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("host file: %w", err)
		}
		err = r.addFile(path, file)
		file.Close()
		if err != nil {
			return nil, err
		}
	}
	hosts, err := r.hosts()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return hosts, nil
}

func (r *listBuilder) addFile(path string, file io.Reader) error {
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("host file: %w", err)
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s: a host file may hold at most %d MiB", path, maxFileBytes>>20)
	}
	if line, err := r.addText(string(data)); err != nil {
		return fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return nil
}

// Files that were joined with cat have byte-order marks in the middle.
var lineCleaner = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "")

// addText returns an error with the number of its line.
func (r *listBuilder) addText(text string) (number int, err error) {
	var comments commentStripper
	for line := range strings.Lines(lineCleaner.Replace(text)) {
		number++
		if err := r.addLine(comments.strip(line, number)); err != nil {
			return number, err
		}
	}
	if comments.openedAt != 0 {
		return comments.openedAt, errors.New("the comment that starts with /* has no */")
	}
	return 0, nil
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
