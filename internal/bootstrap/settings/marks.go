package settings

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A mark is a word that stands for the values of some variables. A process hands marks down so
// that its descendants can tell the variables that they have inherited from those set since.

func mark(values ...string) string {
	h := fnv.New64a()
	fmt.Fprintf(h, "%q", values)
	return strconv.FormatUint(h.Sum64(), 36)
}

func (l launcher) mark(env Lookup) string {
	place := l.place(env)
	return mark(l.sign, place[0], place[1], place[2])
}

// Marks returns a mark for each launcher whose variables are set, with spaces between.
func Marks(env Lookup) string {
	var marks []string
	for _, l := range launchersIn(env) {
		marks = append(marks, l.mark(env))
	}
	return strings.Join(marks, " ")
}

func (r *resolver) jobMark() string { return mark(r.text(EnvRoot), r.text(EnvSize)) }

// joined returns this process's value of EnvJoined, or nothing if its children would not inherit its place.
func (r *resolver) joined() string {
	if _, byOption := r.Vars[EnvRank]; byOption || r.Ancestors == nil {
		return ""
	}
	return fmt.Sprint(os.Getpid(), " ", r.jobMark(), " ", Marks(r.lookup))
}

// takenMarks returns those of the launchers' variables that another process had as it joined
// the same job, if one has.
func (r *resolver) takenMarks() []string {
	words := strings.Fields(r.text(EnvJoined))
	if len(words) < 3 || words[0] == strconv.Itoa(os.Getpid()) || words[1] != r.jobMark() {
		return nil
	}
	return words[2:]
}

// placeIsTaken reports whether the variables are those by which another process is in a job.
func (r *resolver) placeIsTaken() bool {
	taken := r.takenMarks()
	return taken != nil && !slices.ContainsFunc(launchersIn(r.lookup), func(l launcher) bool { return !slices.Contains(taken, l.mark(r.lookup)) })
}

// MarkJoined tells the programs that this one starts that its place is taken, until unmark is called.
func (s *Settings) MarkJoined() (unmark func()) {
	if s.Joined == "" {
		return func() {}
	}
	_ = os.Setenv(EnvJoined, s.Joined) // it refuses only what no environment can hold
	return func() { _ = os.Unsetenv(EnvJoined) }
}
