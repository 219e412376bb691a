//go:build unix

package launch

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// hereAndThere runs a test of two ranks on this host, and then on two others.
func hereAndThere(t *testing.T, script string, test func(*testing.T, Spec)) {
	t.Run("here", func(t *testing.T) { test(t, shell(t, 2, script)) })
	t.Run("there", func(t *testing.T) { test(t, across(t, "a b", script)) })
}

func TestAKillAtTheEndOfTheGraceIsReported(t *testing.T) {
	const (
		deaf        = `trap '' TERM; : >"$DIR/deaf"; sleep 600; :`
		rank1Fails  = `[ $WEFT_RANK = 1 ] && { await deaf; exit 1; }; `
		rankKilled  = "killed rank 0, still running 100ms after the order to stop; --grace"
		childKilled = "killed what rank 0 left running, after 100ms; --grace"
	)
	for name, c := range map[string]struct {
		script string
		want   []string // any one
	}{
		"a rank": {rank1Fails + deaf, []string{rankKilled}},
		// On a busy machine the shell itself may outlast the grace.
		"a shell's command": {rank1Fails + "(" + deaf + ") & wait", []string{childKilled, rankKilled}},
		"a leftover":        {`[ $WEFT_RANK = 1 ] && exit; (` + deaf + ") &", []string{childKilled}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hereAndThere(t, c.script, func(t *testing.T, spec Spec) {
				spec.Grace = 100 * time.Millisecond
				r := run(t, spec)
				if !slices.ContainsFunc(c.want, func(text string) bool { return strings.Contains(r.stderr, text) }) || strings.Contains(r.stderr, "what rank 1") {
					t.Errorf("stderr is %q", r.stderr)
				}
			})
		})
	}
}
