package settings

import (
	"slices"
	"strconv"
	"strings"
)

// Variables are inherited, so a process may hold those of several launchers, one inside another.

// place returns what a launcher's own variables say in some environment.
func (l launcher) place(env Lookup) (values [3]string) {
	for i, name := range [...]string{l.sign, l.rank, l.size} {
		if name != EnvSize || l.sign == EnvRank { // or else it is the user's, not the launcher's
			value, _ := env(name)
			values[i] = strings.TrimSpace(value)
		}
	}
	return values
}

// launchersIn returns those whose variables are set.
func launchersIn(env Lookup) []launcher {
	return slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool { return l.place(env)[0] == "" })
}

// launcher returns the innermost of those whose variables are set, if there is one.
func (r *resolver) launcher() (launcher, bool) {
	present := launchersIn(r.lookup)
	if len(present) > 0 && present[0].sign == EnvRank {
		r.rejectInner(present[1:])
		return present[0], true
	}
	// A root turns PMI off. PMI_FD then leaves PMI_RANK to go by, but PMI_PORT leaves nothing,
	// and an outer launcher must not stand in for it.
	rooted := r.text(EnvRoot) != ""
	present = r.latest(slices.DeleteFunc(present, func(l launcher) bool { return rooted && l == byDescriptor }))
	present = slices.DeleteFunc(present, func(l launcher) bool { return rooted && l.asked })
	if len(present) == 0 {
		return launchers[0], false
	}
	chosen := present[0]
	if !rooted && r.text(byDescriptor.sign) != "" && r.agree(byDescriptor, chosen) {
		return byDescriptor, true // both describe one job, and only PMI can form it without a root
	}
	if r.text(chosen.size) != "1" {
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

func (r *resolver) agree(a, b launcher) bool {
	return r.text(a.rank) == r.text(b.rank) && r.text(a.size) == r.text(b.size)
}

// latest returns those of the launchers whose variables were set last, on the way down to this
// process. They are all, if its ancestors do not tell.
func (r *resolver) latest(present []launcher) []launcher {
	if r.Ancestors == nil || len(present) < 2 {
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

// rejectInner refuses a process that another launcher has started inside a rank, since
// EnvRank, EnvSize and EnvRoot still describe that rank.
func (r *resolver) rejectInner(others []launcher) {
	if _, byOption := r.Vars[EnvRank]; byOption {
		return
	}
	outer, taken := r.takenMarks(), true
	if !slices.Contains(outer, launchers[0].mark(r.lookup)) {
		outer, taken = strings.Fields(r.text(EnvOuter)), false
		if len(outer) == 0 || r.text(EnvServed) != "1" { // the variables are the user's own word
			return
		}
	}
	for _, l := range others {
		if !slices.Contains(outer, l.mark(r.lookup)) && (taken || !r.onlyWraps(l)) {
			r.reject("%s is %s, for %s started this process inside rank %s of another job; unset %s, %s and %s before that launcher",
				l.rank, r.text(l.rank), l.name, r.text(EnvRank), EnvRank, EnvSize, EnvRoot)
			return
		}
	}
}

// onlyWraps reports whether a launcher may have started just this one process for the rank,
// or its variables merely repeat the rank's.
func (r *resolver) onlyWraps(l launcher) bool {
	place := l.place(r.lookup)
	rank, size := place[1], place[2]
	return rank == "" ||
		rank == "0" && (size == "" || size == "1") ||
		rank == r.text(EnvRank) && (size == "" || size == r.text(EnvSize))
}
