package callsite

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
)

// Goroutines returns the lines at which the program's goroutines are, each once and that of main
// first. It leaves out those inside a function whose name ends with one of the given texts, and
// those that only wait for other goroutines, unless there are no others.
func Goroutines(except ...string) []Site {
	var records []runtime.StackRecord
	n, fits := runtime.GoroutineProfile(nil)
	for !fits {
		records = make([]runtime.StackRecord, 2*n)
		n, fits = runtime.GoroutineProfile(records)
	}
	var first, others, joining []Site
	seen, excepted := map[runtime.StackRecord]bool{}, false
	for _, r := range records[:n] {
		if seen[r] {
			continue
		}
		seen[r] = true
		switch site := siteOf(r.Stack()); {
		case site == Site{}:
		case isInside(r.Stack(), except...):
			excepted = true
		case isInside(r.Stack(), "sync.(*WaitGroup).Wait"):
			joining = append(joining, site)
		case isInside(r.Stack(), "runtime.main"):
			first = append(first, site)
		default:
			others = append(others, site)
		}
	}
	if first == nil && others == nil && !excepted {
		others = joining
	}
	slices.SortFunc(others, func(a, b Site) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return slices.Compact(append(first, others...))
}

func isInside(stack []uintptr, functions ...string) bool {
	for f := range frames(stack) {
		if slices.ContainsFunc(functions, func(name string) bool { return strings.HasSuffix(f.Function, name) }) {
			return true
		}
	}
	return false
}
