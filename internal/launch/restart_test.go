//go:build unix

package launch

import (
	"strings"
	"testing"
)

func TestARankThatFailsIsStartedAgainWithItsNumberAndItsInput(t *testing.T) {
	script := `echo $WEFT_RANK/$WEFT_SIZE
		[ $WEFT_RANK = 1 ] && exit
		mkdir $1/$WEFT_RANK 2>/dev/null && { [ $WEFT_RANK = 0 ] && kill -9 $$; exit 3; }
		cat`
	hereAndAcross(t, "a b b", script, func(t *testing.T, spec Spec) {
		in, w := pipe(t)
		_, _ = w.WriteString("typed\n")
		w.Close()
		spec.Restarts, spec.Stdin, spec.Args = 2, in, append(spec.Args, "sh", t.TempDir())
		r := run(t, spec)
		r.want(t, 0)
		wantLines(t, r.stdout, "0/3", "0/3", "1/3", "2/3", "2/3", "typed")
		for _, text := range []string{"rank 0 was ended by signal 9", "rank 2 exited with status 3", "; restart 1 of 2\n", "; restart 2 of 2\n"} {
			if !strings.Contains(r.stderr, text) {
				t.Errorf("%q is not in %q", text, r.stderr)
			}
		}
	})
}

func TestAJobFailsOnceItHasNoRestartLeftAndStartsNoRankThatItStops(t *testing.T) {
	hereAndAcross(t, "a b b", `[ $WEFT_RANK = 2 ] && { echo started; exit 3; }; exec sleep 60`, func(t *testing.T, spec Spec) {
		spec.Restarts = 4
		r := run(t, spec)
		r.want(t, 3)
		if strings.Count(r.stdout, "started") != 5 || strings.Count(r.stderr, "; restart") != 4 || !strings.HasSuffix(r.stderr, "with no restart left of 4\n") {
			t.Errorf("the job printed %q and %q", r.stdout, r.stderr)
		}
	})
}
