package settings

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Variables are inherited. So a process may hold those of several launchers, one inside
// another, or those that give its parent a place in a job.

// place returns what a launcher's variables say in some environment.
func (l launcher) place(env Lookup) (values [3]string) {
	for i, name := range [...]string{l.sign, l.rank, l.size} {
		if i == 2 && name == EnvSize && l.sign != EnvRank {
			break // that is the user's, not the launcher's
		}
		value, _ := env(name)
		values[i] = strings.TrimSpace(value)
	}
	return values
}

// launcher returns the innermost of those whose variables are set, if there is one.
func (r *resolver) launcher() (launcher, bool) {
	present := slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool {
		return r.text(l.sign) == "" || l.asked && r.text(EnvRoot) != ""
	})
	if len(present) == 0 {
		return launchers[0], false
	}
	_, byOption := r.Vars[EnvRank]
	if len(present) == 1 || present[0].sign == EnvRank && (byOption || r.text(EnvServed) != "1") { // that is the user's own word
		return present[0], true
	}
	present = r.latest(present)
	chosen := present[0]
	if chosen.sign == EnvRank || r.text(chosen.size) != "1" {
		return chosen, true
	}
	// Nothing else would show a wrong choice, since each process would succeed as a job of its own.
	for _, l := range present[1:] {
		if n, _ := strconv.Atoi(r.text(l.size)); n > 1 {
			r.reject("%s is 1 but %s is %d, and nothing shows whether %s or %s started this process; unset the other's variables",
				chosen.size, l.size, n, chosen.name, l.name)
			break
		}
	}
	return chosen, true
}

// latest returns those of the launchers whose variables were set last, on the way down to this
// process. They are all, if its ancestors do not tell.
func (r *resolver) latest(present []launcher) []launcher {
	if r.Ancestors == nil {
		return present
	}
	for env := range r.Ancestors {
		changed := slices.DeleteFunc(slices.Clone(present), func(l launcher) bool { return l.place(env) == l.place(r.lookup) })
		if len(changed) > 0 {
			return changed
		}
	}
	return present
}

// fingerprint stands for all the variables that give a process its place in a job.
func (r *resolver) fingerprint() string {
	h := fnv.New64a()
	for _, l := range launchers {
		fmt.Fprintln(h, l.place(r.lookup))
	}
	fmt.Fprintln(h, r.text(EnvRoot))
	return strconv.FormatUint(h.Sum64(), 16)
}

// joined returns this process's value of EnvJoined, or nothing if its children would not inherit its place.
func (r *resolver) joined() string {
	if _, byOption := r.Vars[EnvRank]; byOption || r.Ancestors == nil {
		return ""
	}
	return strconv.Itoa(os.Getpid()) + " " + r.fingerprint()
}

// placeIsTaken reports whether the variables are those by which another process is in a job.
func (r *resolver) placeIsTaken() bool {
	process, fingerprint, set := strings.Cut(r.text(EnvJoined), " ")
	return set && process != strconv.Itoa(os.Getpid()) && fingerprint == r.fingerprint()
}

// MarkJoined tells the programs that this one starts that its place is taken, until unmark is called.
func (s *Settings) MarkJoined() (unmark func()) {
	if s.Joined == "" {
		return func() {}
	}
	_ = os.Setenv(EnvJoined, s.Joined) // it refuses only what no environment can hold
	return func() { _ = os.Unsetenv(EnvJoined) }
}
