package testjob

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weft/weft/internal/test/testenv"
)

// events is a folder with one entry for each event that has happened. Making
// and finding an entry give the race detector no edge, so they hide no race.
type events string

func newEvents(t *testing.T) events { return events(testenv.TempDir(t)) }

func eventName(parts []any) string { return strings.TrimSpace(fmt.Sprintln(parts...)) }

func (e events) signal(event []any) error {
	return os.Mkdir(filepath.Join(string(e), eventName(event)), 0o700)
}

func (e events) await(ctx context.Context, event []any) error {
	name := eventName(event)
	for began := time.Now(); ; {
		if _, err := os.Stat(filepath.Join(string(e), name)); err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("awaiting %q: %w", name, context.Cause(ctx))
		}
		time.Sleep(time.Millisecond + min(time.Since(began)/50, 10*time.Millisecond)) // so that a long wait costs little
	}
}
